"""A task as a camera sees it."""

import atexit
import importlib
import os
from collections.abc import Callable
from contextlib import closing
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from full.envs import opengl
from full.envs.foreign import make_foreign
from full.envs.tasks import TASKS, Frames, is_atari
from mvp.settings import InputError, require

FrameMaker = Callable[[Any], np.ndarray]  # fn(the environment's observation) -> a grey frame
TRIAL_FRAMES = 500


def frame_maker(env: gym.Env[Any, Any], task: str, frames: Frames) -> FrameMaker:
    if is_atari(task):
        return np.array
    if task in TASKS:
        suite: Any = env.unwrapped
        number = 2 if task.startswith("quadruped") else 0  # its first camera is far away
        camera = Camera(suite.env.physics, frames.size, frames.size, number, frames.shadows)
        return lambda _: _grey(camera(), frames.size)
    require("rgb_array" in env.metadata.get("render_modes", ()), f"--task {task} cannot draw")
    return lambda _: _grey(render(env, task), frames.size)


def require_pictures(task: str, frames: Frames | None) -> None:
    """Refuses a Gymnasium task that shows one flat colour, whatever random actions do."""
    if not frames or task in TASKS or is_atari(task):
        return
    with closing(make_foreign(task, render_mode="rgb_array")) as env:
        make_frame, shades = frame_maker(env, task, frames), set[int]()
        env.action_space.seed(0)
        obs, _ = env.reset(seed=0)
        for _ in range(TRIAL_FRAMES):
            shades.update(np.unique(make_frame(obs)).tolist())
            if len(shades) > 1:
                return
            obs, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                obs, _ = env.reset()
    raise InputError(
        f"--task {task}: its pictures are all one colour, so an agent would see nothing. Every "
        f"pixel of {TRIAL_FRAMES} frames was {shades.pop()}"
    )


def render(env: gym.Env[Any, Any], task: str) -> np.ndarray:
    try:
        return np.asarray(env.render(), np.uint8)
    except Exception as error:  # each renderer lacks its library in a way of its own
        raise InputError(f"{task} failed to draw: {error}") from error


def _grey(picture: Any, size: int) -> np.ndarray:
    image = Image.fromarray(np.asarray(picture, np.uint8)).convert("L")
    return np.array(image.resize((size, size), Image.Resampling.BOX))


class Camera:
    """MuJoCo's own renderer. dm_control's cannot start in a process that has trained without it."""

    def __init__(
        self, physics: Any, width: int, height: int, number: int, shadows: bool = True
    ) -> None:
        self._physics, self._mujoco = physics, importlib.import_module("mujoco")
        mujoco, model = self._mujoco, physics.model.ptr
        _context().make_current()
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        self._scene, self._options = mujoco.MjvScene(model, 1000), mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        if not shadows:  # nor reflections, nor smoothed edges
            self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
            self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
            model.vis.quality.offsamples = 0
        self._view = mujoco.MjvCamera()
        self._view.type, self._view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, number
        self._buffers = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._area = mujoco.MjrRect(0, 0, width, height)

    def __call__(self) -> np.ndarray:
        mujoco, model, data = self._mujoco, self._physics.model.ptr, self._physics.data.ptr
        picture = np.empty((self._area.height, self._area.width, 3), np.uint8)
        _context().make_current()
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._view, everything, self._scene
        )
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._buffers)
        mujoco.mjr_render(self._area, self._scene, self._buffers)
        mujoco.mjr_readPixels(picture, None, self._area, self._buffers)
        return picture[::-1].copy()


@cache
def _context() -> Any:
    """One OpenGL context serves all the cameras of a process."""
    backend = opengl.working_backend()
    require(backend, opengl.what_to_install("learning from pixels"))
    # Frames are so small that a software renderer's threads only get in the way of learning.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    before = os.environ.get("PYOPENGL_PLATFORM")
    context = importlib.import_module(f"mujoco.{backend}").GLContext(8, 8)
    if before is None:  # that import sets it, and would so decide for child processes too
        os.environ.pop("PYOPENGL_PLATFORM", None)
    atexit.register(context.free)
    return context
