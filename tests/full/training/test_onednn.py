import pytest
import torch

from full.training import accelerate, onednn
from tests.full.training.fast_paths import finish, start

WIDE = {"hidden": (256, 256), "batch_size": 64, "replay_ratio": 1, "reset_every_updates": 2}
suits = pytest.mark.skipif(not onednn._suits_this_chip(), reason="needs an AMD chip with AVX-512")


@suits
def test_onednn_gives_the_plain_gradients_and_weights():
    # Under SGD, since Adam would magnify rounding noise in the smallest gradients.
    plain, fast = (start(**WIDE, optimiser="sgd") for _ in range(2))
    learn = accelerate.choose(fast)
    assert hasattr(learn, "__wrapped__")
    finish(plain)
    finish(fast, learn)
    assert fast.clock.resets.all()
    for ours, theirs in zip(fast.learners.values(), plain.learners.values(), strict=True):
        torch.testing.assert_close(ours.network.weights, theirs.network.weights)
        torch.testing.assert_close(ours.network.grads, theirs.network.grads, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("suited", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_only_wide_networks_on_a_chip_that_suits_leave_the_plain_path(suited, wide, monkeypatch):
    monkeypatch.setattr(onednn, "_suits_this_chip", lambda: suited)
    chosen = accelerate.choose(start(algorithm="td3", **WIDE if wide else {}))
    assert hasattr(chosen, "__wrapped__") == (suited and wide)


def test_the_setting_ends_with_the_update_even_on_an_error():
    before = torch.backends.mkldnn.matmul.fp32_precision
    with pytest.raises(ZeroDivisionError), onednn.products():
        assert torch.backends.mkldnn.matmul.fp32_precision != before
        raise ZeroDivisionError
    assert torch.backends.mkldnn.matmul.fp32_precision == before


def test_a_chip_that_does_round_is_noticed(monkeypatch):
    monkeypatch.setattr(onednn, "products", lambda: torch.autocast("cpu", torch.bfloat16))
    assert not onednn._keeps_float32()
