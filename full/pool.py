"""All the simulators of a stack, in this process or spread over workers, with the same results.

A GPU makes an update in less time than one dog takes to step, so there the simulators must run
side by side.
"""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from full.config import Config
from full.episodes import Episode, play
from full.simulator import Lifetime, Outcome, Simulator
from mvp.core.seeding import Rng
from mvp.lab.workers import Worker, portable


class Match(NamedTuple):
    """An episode to be played for measurement."""

    actor: nn.Module  # on the CPU
    rng: Rng
    sample: bool


def make_simulator(config: Config) -> Simulator:
    return Simulator(config.task, config.action_repeat, config.episode_steps)


class Shard:
    """One process's part: the lifetimes of some runs, and a simulator for measuring any run."""

    def __init__(self, config: Config) -> None:
        self.config, self.tester = config, make_simulator(config)
        self.lifetimes: dict[int, Lifetime] = {}

    def begin(self, run: int, seed: int) -> None:
        self.lifetimes[run] = Lifetime(make_simulator(self.config), seed)

    def look(self, run: int) -> tuple[np.ndarray, int, int]:
        simulator = self.lifetimes[run].simulator
        return simulator.obs, simulator.faults, simulator.action_size

    def step(self, run: int, action: np.ndarray) -> tuple[Outcome, np.ndarray, int, int]:
        return self.lifetimes[run].step(action), *self.look(run)

    def save(self, run: int) -> dict[str, Any]:
        return self.lifetimes[run].state_dict()

    def load(self, run: int, state: dict[str, Any]) -> None:
        self.lifetimes[run].load_state_dict(state)

    def play(self, _: int, match: Match) -> Episode:
        with _one_thread():
            return play(self.tester, match.actor, self.config, match.rng, match.sample)

    def score(self, number: int, match: Match) -> tuple[float, int]:
        episode = self.play(number, match)
        return float(episode.reward.sum()), episode.faults


class Pool:
    def __init__(self, config: Config, seeds: Sequence[int], workers: int = 0) -> None:
        self.local = None if workers else Shard(config)
        self._workers = [Worker(_serve) for _ in range(workers)]
        try:
            for worker in self._workers:
                worker.send((config, gym.registry.get(config.task)))
            self._call("begin", list(enumerate(seeds)))
            self._look(len(seeds))
        except BaseException:
            self.close()
            raise

    def step(self, runs: np.ndarray, actions: np.ndarray) -> list[Outcome]:
        answers = self._call("step", list(zip(runs.tolist(), actions, strict=True)))
        outcomes, self.obs[runs], self.faults[runs], _ = zip(*answers, strict=True)
        return list(outcomes)

    def play(self, matches: Sequence[Match]) -> list[Episode]:
        return self._call("play", list(enumerate(matches)))

    def score(self, matches: Sequence[Match]) -> list[tuple[float, int]]:
        """Only each episode's return and its count of faults, which take no room."""
        return self._call("score", list(enumerate(matches)))

    def state_dict(self) -> list[dict[str, Any]]:
        return self._call("save", [(run,) for run in range(len(self.obs))])

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        self._call("load", list(enumerate(states)))
        self._look(len(states))

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _look(self, runs: int) -> None:
        obs, faults, sizes = zip(*self._call("look", [(run,) for run in range(runs)]), strict=True)
        self.obs, self.faults, self.action_size = np.stack(obs), np.array(faults), int(sizes[0])

    def _call(self, method: str, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Each call starts with a number, and goes to the shard that this number belongs to."""
        if self.local:
            return [getattr(self.local, method)(*call) for call in calls]
        owners = [self._workers[call[0] % len(self._workers)] for call in calls]
        try:
            for worker in dict.fromkeys(owners):
                own = [call for call, owner in zip(calls, owners, strict=True) if owner is worker]
                worker.send((method, own))
            answers = {w: pickle.loads(w.pipe.recv_bytes()) for w in dict.fromkeys(owners)}
        except (EOFError, ConnectionError) as error:
            raise OSError("a simulator's process died (out of memory?)") from error
        for answer in answers.values():
            if isinstance(answer, Exception):
                raise answer
        return [answers[owner].pop(0) for owner in owners]


def _serve(pipe: Any) -> None:
    torch.set_flush_denormal(True)  # as in the process that learns, or the physics would differ
    (config, spec), shard = pipe.recv(), None
    if spec:  # it may have been registered by a script or a notebook, in that process alone
        gym.registry[config.task] = spec
    while True:
        method, calls = pipe.recv()
        answer: Any
        try:
            shard = shard or Shard(config)
            answer = [getattr(shard, method)(*call) for call in calls]
        except Exception as error:
            answer = portable(error)
        # Plain pickling: the pipe's own would move tensors through shared memory.
        pipe.send_bytes(pickle.dumps(answer))


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a worker. More threads would round differently, and one observation needs no more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
