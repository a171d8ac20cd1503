"""XQC's update as it is compiled on a CPU, held to the plain one."""

import pytest
import torch

from full.algorithms import xqc
from full.training import accelerate, cpu, loop, tracing
from mvp.core import optim
from tests.full.training import fast_paths
from tests.full.training.fast_paths import finish, finish_twice, learned

SLOW = pytest.mark.slow
# SGD, because Adam would blow rounding up into whole steps where a gradient is zero.
SMOOTH = {"optimiser": "sgd", "replay_ratio": 2, "reset_every_updates": 4}


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(cpu, "SMALLEST_TRACED", 0)


def start(**changes):
    return fast_paths.start(**{"algorithm": "xqc", "lr_decay_updates": 100} | changes)


@pytest.fixture
def traces(monkeypatch):
    """Each trace that is made. It runs without the C++ compiler."""
    made = []

    def trace_only(step):
        made.append(tracing.traced_parts(step))
        return torch.no_grad()(made[-1].forward)

    monkeypatch.setattr(tracing, "compile_whole", trace_only)
    return made


def accelerated(**changes):
    state = start(**changes)
    return learned(finish(state, accelerate.choose(state)))


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"prime_updates": 0, "prime_optimiser": "same", "critics": 1, "hidden": (8,), "n_step": 2},
        pytest.param({"sampler": "prioritised"}, marks=SLOW),
    ],
)
def test_a_trace_gives_the_plain_numbers(changes, traces, capsys):
    assert_close(accelerated(**SMOOTH | changes), learned(finish(start(**SMOOTH | changes))))
    assert traces and "failed" not in capsys.readouterr().err
    for part in (part for trace in traces for part in trace.children()):
        products = {torch.ops.aten.mm.default, torch.ops.aten.bmm.default}
        multiplies = products & {node.target for node in part.graph.nodes}
        assert tracing.is_worth_compiling(part) or not multiplies


@pytest.mark.parametrize("zero", [0, torch.zeros(())])
def test_an_update_that_counts_in_python_is_not_traced(zero, traces, monkeypatch):
    update = xqc.Agent.update

    def counting(self, *arguments):
        self.count = getattr(self, "count", zero) + 1
        return update(self, *arguments)

    monkeypatch.setattr(xqc.Agent, "update", counting)
    state = start(replay_ratio=1)
    finish(state, accelerate.choose(state))
    assert not traces and state.agent.count == state.clock.updates[0]


@pytest.mark.parametrize("read", ["item", "tolist", "numpy"])
def test_a_number_that_is_read_from_a_tensor_does_not_become_a_constant(read):
    count, total = torch.zeros(()), torch.zeros(())
    with pytest.raises(RuntimeError, match=r"tolist|numpy|_local_scalar_dense"):
        tracing.traced_parts(lambda: total.add_(float(getattr(count.add_(1), read)())))


def test_nothing_else_is_traced(monkeypatch):
    assert accelerate.choose(fast_paths.start(algorithm="td3")) is loop.learn
    assert accelerate.choose(start(equations=(optim.adam,))) is loop.learn
    assert accelerate.choose(start(), brief=True) is loop.learn
    monkeypatch.undo()
    assert accelerate.choose(start()) is loop.learn  # too small


@SLOW
def test_the_compiled_update_gives_the_plain_numbers_and_resumes_exactly(capsys):
    changes = {"optimiser": "sgd", "n_step": 3, "critics": 1}
    state = start(**changes)
    unbroken, resumed = finish_twice(state, accelerate.choose(state))
    printed = capsys.readouterr()
    assert "Compiling" in printed.out and "failed" not in printed.err
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
    assert_close(unbroken, learned(finish(start(**changes))))


@SLOW
def test_without_a_compiler_it_runs_eagerly(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with torch._inductor.config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        numbers = accelerated(hidden=(9, 9))
    assert "compiling failed" in capsys.readouterr().err
    torch.testing.assert_close(numbers, learned(finish(start(hidden=(9, 9)))), rtol=0, atol=0)
