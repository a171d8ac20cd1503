"""Frames stored once, and random shifts."""

import numpy as np
import pytest
import torch
from torch.nn.functional import pad

from mvp.core import frames
from mvp.core.frames import FrameReplay, frames_needed
from mvp.core.images import random_shift
from mvp.core.replay import Batch, Replay, n_step_batch
from mvp.settings import InputError


def buffers(capacity, runs=1, stack=3, kind=FrameReplay):
    obs, number = torch.zeros(stack, 2, 2, dtype=torch.uint8), torch.zeros(())
    return kind(runs, capacity, Batch(obs, number, number, obs, number.bool()))


def episodes(lengths, stack=3, first=1):
    """Transitions whose frames are numbered as they appear. Every second episode is terminal."""
    frame = first
    for number, length in enumerate(lengths):
        obs = np.full((stack, 2, 2), frame, np.uint8)
        for step in range(length):
            frame += 1
            following = np.concatenate([obs[1:], np.full((1, 2, 2), frame, np.uint8)])
            ends = step == length - 1 and number % 2 == 0
            yield [np.array([x]) for x in (obs, 0.0, float(frame), following, ends, step == 0)]
            obs = following
        frame += 1


def corner(stacks):
    return stacks[..., 0, 0].tolist()


def test_stacks_at_an_episodes_start_and_at_the_wrap():
    replay = buffers(4)
    for transition in episodes([4, 2]):
        replay.add(np.array([0]), transition)
    batch = replay[0][:]
    # The oldest transition still has frames 1 and 2, whose own transitions have gone.
    assert corner(batch.obs) == [[1, 2, 3], [2, 3, 4], [6, 6, 6], [6, 6, 7]]
    assert corner(batch.next_obs) == [[2, 3, 4], [3, 4, 5], [6, 6, 7], [6, 7, 8]]


def test_n_step_returns_across_both_kinds_of_end():
    replay = buffers(9)
    for transition in episodes([2, 2, 3]):
        replay.add(np.array([0]), transition)
    batch, discount = n_step_batch(replay.window(torch.tensor([0, 2, 4]), 3), 0.5)
    assert batch.reward.tolist() == [2 + 3 / 2, 5 + 6 / 2, 8 + 9 / 2 + 10 / 4]
    assert batch.terminal.tolist() == [True, False, True] and discount[1] == 0.25
    assert corner(batch.next_obs) == [[1, 2, 3], [4, 5, 6], [8, 9, 10]]


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_a_buffer_of_whole_stacks_through_clears_and_checkpoints(seed):
    rng = np.random.default_rng(seed)
    ours, plain = buffers(7, 2), buffers(7, 2, kind=Replay)
    streams = [episodes(rng.integers(1, 6, 40), first=run) for run in range(2)]
    pieces, saved = [], [0, 0]
    for step in range(60):
        run = int(rng.integers(2))
        transition = next(streams[run])
        for replay in (ours, plain):
            if step == 31:
                replay[run].clear()
            replay.add(np.array([run]), transition)
        if step % 9 == 0:
            pieces.append(ours.since(saved))
            saved, ours = ours.added.tolist(), buffers(7, 2)
            for piece in pieces:
                ours.restore(piece)
            ours.added[:], ours.size[:] = plain.added, plain.size
        for one, other in zip(ours[run][:], plain[run][:], strict=True):
            assert torch.equal(one, other)


def test_a_checkpoint_adds_only_new_frames_and_a_published_buffer_is_under_a_gigabyte():
    replay = buffers(100)
    for transition in episodes([50]):
        replay.add(np.array([0]), transition)
    assert len(replay.since([40])[0]["frames"]) == 10 + 3
    assert frames_needed(100_000, 4) * 84 * 84 < 0.8e9


def test_running_out_of_room_is_refused_and_never_gives_wrong_frames(monkeypatch):
    monkeypatch.setattr(frames, "frames_needed", lambda capacity, stack: capacity + 3)
    replay = buffers(8)
    with pytest.raises(InputError, match="episodes this short"):
        for transition in episodes([1] * 8):
            replay.add(np.array([0]), transition)


def test_a_shift_is_a_crop_of_the_padded_stack_and_every_shift_is_as_likely():
    generator = torch.Generator().manual_seed(0)
    stack = torch.randint(256, (2, 5, 6), generator=generator, dtype=torch.uint8)
    padded = pad(stack, (2, 2, 2, 2), mode="replicate")
    crops = torch.stack([padded[:, y : y + 5, x : x + 6] for y in range(5) for x in range(5)])
    noise = torch.randn(2, 2500, 2, generator=generator)
    shifted = random_shift(stack.expand(2, 2500, -1, -1, -1), noise, 2).flatten(0, 1)
    matches = (shifted[:, None] == crops).flatten(2).all(2)
    assert (matches.sum(1) == 1).all() and ((matches.sum(0) - 200).abs() < 55).all()
