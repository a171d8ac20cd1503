"""Windows of consecutive transitions, and the n-step batches that are made from them."""

import numpy as np
import pytest
import torch

from mvp.core.replay import Batch, Replay, n_step_batch

NUMBER = torch.zeros(())


def make_replay(runs, capacity):
    return Replay(runs, capacity, Batch(NUMBER, NUMBER, NUMBER, NUMBER, NUMBER.bool()))


def add_episode(replay, run, rewards, terminal):
    """An observation is its transition's reward, and the next one is the reward after it."""
    for step, (reward, after) in enumerate(zip(rewards, [*rewards[1:], -1], strict=True)):
        row = reward, -reward, reward, after, terminal and after == -1, step == 0
        replay.add(np.array([run]), [np.array([x]) for x in row])


def windows(replay, run, length):
    return replay.window(torch.from_numpy(replay.slots(run, np.arange(replay.size[run]))), length)


def test_three_step_returns_on_paper_across_both_kinds_of_episode_end():
    replay = make_replay(1, 20)
    add_episode(replay, 0, [1, 2, 4, 8], terminal=True)
    add_episode(replay, 0, [16, 32], terminal=False)  # a time limit
    add_episode(replay, 0, [64], terminal=False)  # the data run out
    batch, discount = n_step_batch(windows(replay, 0, 3), 0.5)
    assert batch.obs.tolist() == (-batch.action).tolist() == [1, 2, 4, 8, 16, 32, 64]
    assert batch.reward.tolist() == [3, 6, 8, 8, 32, 32, 64]
    assert batch.next_obs.tolist() == [8, -1, -1, -1, -1, -1, -1]
    assert batch.terminal.tolist() == [False, True, True, True, False, False, False]
    assert discount.tolist() == [1 / 8, 1 / 8, 1 / 4, 1 / 2, 1 / 4, 1 / 2, 1 / 2]


@pytest.mark.parametrize("seed", range(10))
def test_windows_match_plain_lists_through_wraps_clearing_and_checkpoints(seed):
    rng = np.random.default_rng(seed)
    capacity, length = rng.integers(1, 12), rng.integers(1, 15)
    replay, copy = make_replay(2, capacity), make_replay(2, capacity)
    lists, label = [[], []], 0
    for episode in range(20):
        run, count, saved = rng.integers(2), rng.integers(1, 15), replay.added.tolist()
        if rng.random() < 0.1:
            replay[run].clear()
            lists[run] = []
        rewards, label = list(range(label, label + count)), label + count
        add_episode(replay, run, rewards, terminal=rng.random() < 0.5)
        lists[run] = [*lists[run], *((episode, reward) for reward in rewards)][-capacity:]
        copy.restore(replay.since(saved))
        copy.added[:], copy.size[:] = replay.added, replay.size
        expected = [
            [reward for other, reward in lists[run][at : at + length] if other == own]
            for at, (own, _) in enumerate(lists[run])
        ]
        for steps, valid in (windows(either, run, length) for either in (replay, copy)):
            assert [
                row[ok].tolist() for row, ok in zip(steps.reward, valid, strict=True)
            ] == expected


def test_a_checkpoint_that_does_not_say_where_episodes_start_gives_the_same_windows():
    replay, copy = make_replay(1, 9), make_replay(1, 9)
    add_episode(replay, 0, [1, 2, 3], terminal=False)
    add_episode(replay, 0, [4, 5], terminal=True)
    (piece,) = replay.since([0])
    del piece["starts"]
    copy.restore([piece])
    copy.added[:], copy.size[:] = replay.added, replay.size
    assert windows(copy, 0, 3).valid.sum(1).tolist() == [3, 2, 1, 2, 1]
