from functools import cache
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import MAPS, FrozenLakeEnv, generate_random_map
from gymnasium.utils.env_checker import check_env

from mvp.lake import Lake, SwitchingLake
from mvp.settings import InputError

LEFT, DOWN, RIGHT, UP = range(4)
SHAPES = {
    "first": "SH/FG",
    "second": "SF/HG",
    "4x4": "4x4",
    "8x8": "8x8",
    "row": "HSFG",
    "two goals and an island": "GFFSFG/HHFHHH/FHFFFF",
    **{f"random {n}": "/".join(generate_random_map(n, p=0.7, seed=n)) for n in range(3, 8)},
}
every_map = pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)


def frozen_lake(text):
    return FrozenLakeEnv(desc=MAPS.get(text) or text.split("/"), is_slippery=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"switch_at": 1}, {"maps": ["4x4"]}])
def test_gymnasium_accepts_the_environment(settings):
    check_env(gym.make("mvp:SwitchingLake-v0", **settings).unwrapped)


@every_map
def test_the_rules_are_frozen_lakes_on_every_state_and_action(text):
    lake, reference = Lake([text]), frozen_lake(text)
    assert lake.start[0] == reference.reset(seed=0)[0]
    for state, action in product(range(reference.observation_space.n), range(4)):
        assert reference.P[state][action] == [(1.0, *lake.step(0, state, action))]


@pytest.mark.parametrize(("maps", "steps"), [(("SH/FG", "SF/HG"), 2), (("SFH/FFG", "GFF/HFS"), 3)])
def test_every_walk_is_frozen_lakes_before_and_after_the_switch(maps, steps):
    walks = list(product(range(4), repeat=steps))
    env = gym.make("mvp:SwitchingLake-v0", maps=maps, switch_at=len(walks))
    for number, text in enumerate(maps, start=1):
        reference = frozen_lake(text)
        for walk in walks:
            assert env.reset() == (reference.reset()[0], {"map": number})
            for step, action in enumerate(walk, start=1):
                *outcome, truncated, _ = env.step(action)
                assert tuple(outcome) == reference.step(action)[:3]
                assert truncated == (step == steps and not outcome[2])
                if outcome[2]:
                    break


def cross(env, *actions):
    env.reset()
    return [env.step(action)[1] for action in actions][-1]


def test_the_first_map_lasts_201_crossings_and_a_seed_starts_life_again():
    env = gym.make("mvp:SwitchingLake-v0")
    assert [cross(env, DOWN, RIGHT) for _ in range(203)] == [1] * 201 + [0] * 2
    assert cross(env, RIGHT, DOWN) == 1
    env.reset(seed=0)
    assert cross(env, DOWN, RIGHT) == 1


def test_a_random_policy_scores_one_sixteenth():
    env = SwitchingLake()
    assert np.mean([cross(env, *walk) for walk in product(range(4), repeat=2)]) == 1 / 16


def test_rendering_shows_the_agent():
    env = SwitchingLake(render_mode="ansi")
    cross(env, DOWN)
    assert env.render() == "SH\n@G"


@pytest.mark.parametrize("action", [-1, 4, 1.5, "down"])
def test_a_bad_action_is_refused(action):
    with pytest.raises(InputError, match="an action is"):
        cross(SwitchingLake(), action)


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        (["SFF/FG"], "ragged"),
        (["SF/FG/"], "ragged"),
        (["FF/FG"], "one start"),
        (["SS/FG"], "one start"),
        ([""], "one start"),
        (["SF/FH"], "no goal"),
        (["SX/FG"], "only S, F, H and G"),
        (["SH/HG"], "no path"),
        (["SH/FG", "SH/HG"], "'SH/HG' has no path"),
        (["SH/FG", "4x4"], "same shape"),
        ([], "one map, or two"),
        (["SG"] * 3, "one map, or two"),
        (["S" + "F" * 300 + "G"], "at most 256 tiles"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(maps, cause):
    with pytest.raises(InputError, match=cause):
        Lake(maps)


def test_a_crossing_is_just_long_enough_and_never_too_short():
    lengths = [Lake(maps).crossing_steps for maps in (["sh / fg"], ["4x4"], ["SGF", "SFG"])]
    assert lengths == [2, 6, 2]
    with pytest.raises(InputError, match="the goal is 6 away"):
        Lake(["4x4"], crossing_steps=5)


def test_features_are_one_hot_or_x_then_y():
    lake = Lake(["SFF/FFG"])
    assert np.array_equal(lake.features("one-hot"), np.eye(6))
    assert lake.features("xy").tolist() == [[0, 0], [0.5, 0], [1, 0], [0, 1], [0.5, 1], [1, 1]]
    assert Lake(["SG"]).features("xy").tolist() == [[0, 0], [1, 0]]


def test_optimal_values_on_paper():
    first, second = np.zeros((2, 4, 4))
    first[0, DOWN], first[2, RIGHT] = 0.9, 1
    second[0, RIGHT], second[1, DOWN] = 0.9, 1
    assert np.allclose([Lake().optimal_values(index, 0.9) for index in (0, 1)], [first, second])


@every_map
@pytest.mark.parametrize(("spare", "discount"), [(0, 1.0), (2, 0.9), (80, 0.99)])
def test_optimal_values_equal_a_search_of_frozen_lakes_own_table(text, spare, discount):
    reference, steps = frozen_lake(text), Lake([text]).crossing_steps + spare

    @cache
    def q(state, action, left):
        ((_, after, reward, ended),) = reference.P[state][action]
        if ended or left <= 1:
            return reward * (left >= 1)
        return discount * max(q(after, then, left - 1) for then in range(4))

    expected = np.zeros((reference.observation_space.n, 4))
    frontier = {reference.reset()[0]}
    seen = set(frontier)
    for left in range(steps, 0, -1):
        for state in frontier:
            expected[state] = [q(state, action, left) for action in range(4)]
        frontier = {reference.P[s][a][0][1] for s in frontier for a in range(4)} - seen
        seen |= frontier
    assert np.allclose(Lake([text], steps).optimal_values(0, discount), expected)
