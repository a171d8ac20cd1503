"""The rewards of the dog, the humanoid and the cartpole, in plain arithmetic on single numbers.

dm_control computes them with many NumPy calls on tiny arrays, which take much of each step.
These give the same numbers, and a test compares the two. Each reward is a product of factors
between 0 and 1.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Reward = Callable[[Any], float]
DOG_SPEEDS = {"stand": 0, "walk": 1, "trot": 3, "run": 9}  # metres a second
HUMANOID_SPEEDS = {"stand": 0, "walk": 1, "run": 10}
DOG_UPRIGHT = float(np.cos(np.deg2rad(30)))  # a body may lean by 30 degrees
HEAD_HEIGHT = 1.4
BELL_SCALE = float(np.sqrt(-2 * np.log(0.1)))
UP = 8  # the entry of a flat rotation matrix that is 1 when its body is upright


def quick_reward(name: str, task: Any, physics: Any) -> Reward | None:
    """A function that can stand for `task.get_reward`, if the task of this name has one."""
    body, _, gait = name.partition("-")
    if body == "dog" and gait in DOG_SPEEDS:
        return dog(task, physics, DOG_SPEEDS[gait])
    if body == "humanoid" and gait in HUMANOID_SPEEDS:
        return humanoid(physics, HUMANOID_SPEEDS[gait])
    if name in ("cartpole-balance", "cartpole-swingup"):
        return cartpole(physics)
    return None


def dog(task: Any, physics: Any, speed: float) -> Reward:
    """Hold the torso and pelvis high, stay upright, carry the weight on the paws, and move."""
    # These are views of the simulator's memory, so each step changes them.
    data = physics.named.data
    positions = [data.xpos[body] for body in ("torso", "pelvis")]
    rotations = [data.xmat[body] for body in ("skull", "torso", "pelvis")]
    paws = [data.sensordata[paw] for paw in ("palm_L", "palm_R", "sole_L", "sole_R")]
    velocity, torso = data.sensordata["torso_linvel"], data.xmat["torso"].reshape(3, 3)

    def reward(_: Any) -> float:
        # The task measures these two when an episode starts.
        heights, weight = task._stand_height.tolist(), float(task._body_weight)
        factors = [bell(h - at.item(2), h) for at, h in zip(positions, heights, strict=True)]
        factors += [ramp(DOG_UPRIGHT - one.item(UP), DOG_UPRIGHT + 1) for one in rotations]
        left_palm, right_palm, left_sole, right_sole = (paw.item() for paw in paws)
        factors.append(
            ramp(weight - (left_palm + right_palm + left_sole + right_sole), weight, 0.9)
        )
        if speed:
            forward = velocity.dot(torso).item(0)
            factors.append((4 * ramp(max(speed - forward, forward - 2 * speed), speed) + 1) / 5)
        return math.prod(factors)

    return reward


def humanoid(physics: Any, speed: float) -> Reward:
    """Use little force, hold the head high and the torso upright, and move or stay still."""
    data, control = physics.named.data, physics.data.ctrl
    head, torso = data.xpos["head"], data.xmat["torso"]
    velocity = data.sensordata["torso_subtreelinvel"][:2]

    def reward(_: Any) -> float:
        gentle = (4 + (1 - control**2).sum().item() / len(control)) / 5
        high = bell(HEAD_HEIGHT - head.item(2), HEAD_HEIGHT / 4)
        standing = high * ramp(0.9 - torso.item(UP), 1.9)
        if speed:
            pace = (5 * ramp(speed - math.sqrt(velocity.dot(velocity)), speed) + 1) / 6
        else:
            pace = (bell(abs(velocity.item(0)), 2) + bell(abs(velocity.item(1)), 2)) / 2
        return gentle * standing * pace

    return reward


def cartpole(physics: Any) -> Reward:
    """Hold the pole upright and still, with little force, near the middle of the track."""
    data = physics.data
    position, velocity, control, pole = data.qpos, data.qvel, data.ctrl, data.xmat[2]

    def reward(_: Any) -> float:
        upright = (pole.item(UP) + 1) / 2
        gentle = (4 + max(1 - control.item(0) ** 2, 0.0)) / 5
        still = (1 + bell(abs(velocity.item(1)), 5)) / 2
        return upright * gentle * still * ((1 + bell(abs(position.item(0)), 2)) / 2)

    return reward


def bell(miss: float, margin: float) -> float:
    """1 if the goal is met. Then it falls as a Gaussian, to 0.1 where the miss is the margin."""
    return 1.0 if miss <= 0 else float(np.exp(-0.5 * (miss / margin * BELL_SCALE) ** 2))


def ramp(miss: float, margin: float, at_margin: float = 0.0) -> float:
    """1 if the goal is met. Then it falls in a straight line, and stops at 0."""
    return 1.0 if miss <= 0 else max(1 - miss / margin * (1 - at_margin), 0.0)
