import numpy as np
import pytest

from full.control import ControlTask
from full.envs.rewards import DOG_SPEEDS, HUMANOID_SPEEDS, quick_reward

SPEEDS = {
    f"{body}-{gait}": speed
    for body, gaits in {"dog": DOG_SPEEDS, "humanoid": HUMANOID_SPEEDS}.items()
    for gait, speed in gaits.items()
}


def pose(physics, rng, speed):
    """From upright on the ground to upside down, and from going backwards to going too fast."""
    physics.reset()
    physics.data.qpos[2] *= rng.choice([0.98, 1.0, rng.uniform(0.5, 1.2)])
    physics.data.qpos[3:7] += rng.normal(size=4) * rng.choice([0, 0.1, 2])
    physics.data.qvel[:2] = rng.uniform(-1, 3.5) * (speed or 0.3), rng.normal() * 0.3
    physics.data.ctrl[:] = rng.uniform(-1, 1, physics.model.nu) * rng.choice([0, 1])
    physics.forward()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * ("dog" in name)) for name in SPEEDS]
    + [pytest.param("dog-walk", id="one dog")],
)
def test_a_reward_is_exactly_dm_controls_in_any_pose(name):
    world, rng, rewards = ControlTask(name), np.random.default_rng(0), []
    task, physics = world.env.task, world.env.physics
    ours = quick_reward(name, task, physics)
    world.reset(seed=0)
    for _ in range(150):
        pose(physics, rng, SPEEDS[name])
        rewards.append(task.get_reward(physics))
        assert ours(physics) == rewards[-1]
    assert min(rewards) < 0.1 and max(rewards) > 0.9


@pytest.mark.parametrize("name", ["cartpole-balance", "cartpole-swingup"])
def test_so_is_the_cartpoles(name):
    world, rng, rewards = ControlTask(name), np.random.default_rng(0), []
    task, physics = world.env.task, world.env.physics
    ours = quick_reward(name, task, physics)
    for _ in range(300):
        size = rng.choice([0, 0.1, 3])
        physics.data.qpos[:], physics.data.qvel[:] = size * rng.normal(size=(2, 2))
        physics.data.ctrl[:] = size * rng.uniform(-1, 1)
        physics.forward()
        rewards.append(task.get_reward(physics))
        assert ours(physics) == rewards[-1]
    assert min(rewards) < 0.1 and max(rewards) > 0.9


@pytest.mark.parametrize(
    "name", ["dog-fetch", "humanoid-run_pure_state", "humanoid_CMU-stand", "cartpole-two_poles"]
)
def test_other_tasks_keep_their_own_reward(name):
    assert quick_reward(name, None, None) is None
