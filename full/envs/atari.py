"""Atari games under the protocol of Atari 100k. One step is four frames of the console."""

import importlib.util
from typing import Any

import gymnasium as gym

from full.envs.tasks import GAMES, atari_id
from mvp.errors import install_extra
from mvp.settings import InputError, require

LONGEST_GAME = 27_000  # steps, which is half an hour
STEP_SECONDS = 4 / 60


def make_atari(task: str, size: int = 84, episode_steps: int = 0) -> gym.Env[Any, Any]:
    require(
        importlib.util.find_spec("ale_py") and importlib.util.find_spec("cv2"),
        f"Atari is not installed. {install_extra('atari')}",
    )
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    name = atari_id(task) if task in GAMES else task
    try:
        # By default these ids repeat actions at random and skip frames. The protocol does neither.
        env = gym.make(
            name,
            frameskip=1,
            repeat_action_probability=0.0,
            max_num_frames_per_episode=0,
            obs_type="grayscale",
            render_mode="rgb_array",
        )
    except gym.error.Error as error:
        raise InputError(f"--task {task}: {error}") from error
    console: Any = env.unwrapped
    waits = 30 * (console.get_action_meanings()[0] == "NOOP")  # a few games cannot wait
    env = gym.wrappers.AtariPreprocessing(env, noop_max=waits, frame_skip=4, screen_size=size)
    return gym.wrappers.TimeLimit(Lives(env), episode_steps or LONGEST_GAME)


class Lives(gym.Wrapper[Any, Any, Any, Any]):
    """Says when a life is lost. Learning treats that as an ending, although the game goes on."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        obs, info = self.env.reset(seed=seed, options=options)
        self._lives = info["lives"]
        return obs, info

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        lost, self._lives = info["lives"] < self._lives, info["lives"]
        return obs, reward, terminated, truncated, info | {"life_lost": lost}
