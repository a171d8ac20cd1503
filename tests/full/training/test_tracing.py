"""The update that a long run on a CPU compiles, held to the plain one."""

import pytest
import torch

from full.algorithms import sac
from full.training import accelerate, loop, tracing
from mvp.core.nets import OFN
from tests.full import tiny
from tests.full.training.fast_paths import finish, finish_twice, learned, start
from tests.mvp.core import parts

SLOW = pytest.mark.slow
# SGD, because Adam would blow rounding up into whole steps where a gradient is zero.
SMOOTH = {"optimiser": "sgd", "replay_ratio": 2, "reset_every_updates": 4}


@pytest.fixture
def traces(monkeypatch):
    """Each trace that is made. It runs without the C++ compiler, from a run's fourth update."""
    made = []

    def trace_only(step):
        made.append(tracing.traced_parts(step))
        return torch.no_grad()(made[-1].forward)

    monkeypatch.setattr(tracing, "compile_whole", trace_only)
    monkeypatch.setattr(accelerate, "COMPILE_AFTER", 3)
    return made


def accelerated(**changes):
    state = start(**changes)
    return learned(finish(state, accelerate.choose(state)))


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        pytest.param({"algorithm": "td3", "n_step": 2, "normalise_observations": True}, marks=SLOW),
        pytest.param({"algorithm": "xqc", "lr_decay_updates": 100}, marks=SLOW),
        pytest.param({"sampler": "prioritised", "layernorm": True, "ofn": False}, marks=SLOW),
    ],
)
def test_a_trace_gives_the_plain_numbers(changes, traces, capsys):
    assert_close(accelerated(**SMOOTH | changes), learned(finish(start(**SMOOTH | changes))))
    assert traces and "failed" not in capsys.readouterr().err
    for part in (part for trace in traces for part in trace.children()):
        products = {torch.ops.aten.mm.default, torch.ops.aten.bmm.default}
        multiplies = products & {node.target for node in part.graph.nodes}
        assert tracing.is_worth_compiling(part) or not multiplies


@SLOW
def test_an_edit_is_traced(traces, monkeypatch):
    before = accelerated(**SMOOTH)
    monkeypatch.setattr(OFN, "forward", lambda self, features: features / 2)
    edited = accelerated(**SMOOTH)
    assert_close(edited, learned(finish(start(**SMOOTH))))
    with pytest.raises(AssertionError):
        assert_close(edited, before)


@pytest.mark.parametrize("zero", [0, torch.zeros(())])
def test_an_update_that_counts_in_python_is_not_traced(zero, traces, monkeypatch):
    update = sac.Agent.update

    def counting(self, *arguments):
        self.count = getattr(self, "count", zero) + 1
        return update(self, *arguments)

    monkeypatch.setattr(sac.Agent, "update", counting)
    state = start()
    finish(state, accelerate.choose(state))
    assert not traces and state.agent.count == state.clock.updates[0]


@pytest.mark.parametrize("read", ["item", "tolist", "numpy"])
def test_a_number_that_is_read_from_a_tensor_does_not_become_a_constant(read):
    count, total = torch.zeros(()), torch.zeros(())
    with pytest.raises(RuntimeError, match=r"tolist|numpy|_local_scalar_dense"):
        tracing.traced_parts(lambda: total.add_(float(getattr(count.add_(1), read)())))


@pytest.mark.parametrize(
    "changes",
    [
        {"algorithm": tiny.ROOT / "examples/redq.py"},
        {"encoder": parts.with_everything},
        {"intervention": lambda run: None, "reset_every_steps": 8},
    ],
)
def test_a_users_own_code_is_not_traced(changes):
    assert accelerate.choose(start(**changes)) is loop.learn


@pytest.mark.slow
def test_a_short_run_is_not_traced(traces, monkeypatch):
    monkeypatch.setattr(accelerate, "COMPILE_AFTER", 1000)
    torch.testing.assert_close(accelerated(), learned(finish(start())), rtol=0, atol=0)
    assert not traces


@SLOW
@pytest.mark.parametrize(
    "changes", [{}, {"algorithm": "xqc", "lr_decay_updates": 100, "n_step": 3, "critics": 1}]
)
def test_the_compiled_update_gives_the_plain_numbers_and_resumes_exactly(
    changes, monkeypatch, capsys
):
    monkeypatch.setattr(accelerate, "COMPILE_AFTER", 7)
    changes = changes | {"optimiser": "sgd"}
    state = start(**changes)
    unbroken, resumed = finish_twice(state, accelerate.choose(state))
    printed = capsys.readouterr()
    assert "Compiling" in printed.out and "failed" not in printed.err
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert_close(unbroken, learned(finish(start(**changes))))


@SLOW
def test_without_a_compiler_it_runs_eagerly(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(accelerate, "COMPILE_AFTER", 7)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with torch._inductor.config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        numbers = accelerated(hidden=(9, 9))
    assert capsys.readouterr().err.count("compiling failed") == 1
    torch.testing.assert_close(numbers, learned(finish(start(hidden=(9, 9)))), rtol=0, atol=0)
