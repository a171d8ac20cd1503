"""The switching lake: Gymnasium's FrozenLake without slipping, whose map changes once."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS as GYMNASIUM_MAPS

from mvp.settings import InputError, require

MAPS = ("SH/FG", "SF/HG")  # down then right; then right then down
ACTIONS = ("left", "down", "right", "up")
MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
MOST_TILES = 256


def parse_map(text: str) -> list[str]:
    """Rows joined by "/", of S (start), F (frozen), H (hole) and G (goal); or 4x4, or 8x8."""
    rows = GYMNASIUM_MAPS.get(text) or [row.strip() for row in text.upper().split("/")]
    tiles = "".join(rows)
    require(len(tiles) <= MOST_TILES, f"--maps: a map has at most {MOST_TILES} tiles")
    for holds, fault in [
        (set(tiles) <= set("SFHG"), "may hold only S, F, H and G, with / between rows"),
        (len(set(map(len, rows))) == 1, "is ragged: its rows differ in length"),
        (tiles.count("S") == 1, "needs exactly one start, S"),
        ("G" in tiles, "has no goal, G"),
    ]:
        require(holds, f"--maps: {text!r} {fault}")
    return rows


class Lake:
    """The rules as tables indexed by (map, state, action), so that many runs step at once."""

    def __init__(self, maps: Sequence[str] = MAPS, crossing_steps: int = 0) -> None:
        require(len(maps) in (1, 2), "--maps takes one map, or two to switch between")
        self.maps = [parse_map(text) for text in maps]
        shapes = {(len(rows), len(rows[0])) for rows in self.maps}
        require(len(shapes) == 1, "--maps: both maps must have the same shape")
        self.shape = shapes.pop()
        tiles = np.array([list("".join(rows)) for rows in self.maps])
        self.states = tiles.shape[1]
        self.start = (tiles == "S").argmax(1)

        self.cells = np.stack(np.unravel_index(np.arange(self.states), self.shape), axis=1)
        moved = np.clip(self.cells[:, None] + MOVES, 0, np.array(self.shape) - 1)
        neighbour = moved[..., 0] * self.shape[1] + moved[..., 1]
        ends = np.isin(tiles, ("H", "G"))
        self.next_state = np.where(ends[..., None], np.arange(self.states)[:, None], neighbour)
        self.terminal = ends[..., None] | ends[:, neighbour]
        self.reward = (~ends[..., None] & (tiles[:, neighbour] == "G")).astype(np.float32)

        self.distance = np.stack([self._distances(index) for index in range(len(maps))])
        shortest = np.where(tiles == "G", self.distance, np.inf).min(1)
        for text, steps in zip(maps, shortest, strict=True):
            require(steps < np.inf, f"--maps: {text!r} has no path from start to goal")
        self.crossing_steps = crossing_steps or int(shortest.max())
        require(
            self.crossing_steps >= shortest.max(),
            f"--crossing-steps {crossing_steps} is too few: the goal is {shortest.max():.0f} away",
        )

    def step(self, maps: Any, states: Any, actions: Any) -> tuple[Any, Any, Any]:
        """The next states, the rewards, and whether a hole or the goal was reached."""
        index = (maps, states, actions)
        return self.next_state[index], self.reward[index], self.terminal[index]

    def features(self, kind: str) -> np.ndarray:
        """What a network sees of each state: one-hot, or (x, y) between 0 and 1."""
        if kind == "one-hot":
            return np.eye(self.states, dtype=np.float32)
        return (self.cells / np.maximum(np.array(self.shape) - 1, 1))[:, ::-1].astype(np.float32)

    def optimal_values(self, index: int, discount: float) -> np.ndarray:
        """Exact Q*(state, action) on one map, for a state reached by the shortest way."""
        steps_left = self.crossing_steps - self.distance[index]
        q, best = np.zeros((self.states, len(ACTIONS))), np.zeros(self.states)
        # After as many backups as there are states, more time adds nothing.
        for horizon in range(1, min(self.crossing_steps, self.states + 1) + 1):
            later = np.where(self.terminal[index], 0, best[self.next_state[index]])
            backup = self.reward[index] + discount * later
            q[steps_left >= horizon], best = backup[steps_left >= horizon], backup.max(1)
        return q

    def _distances(self, index: int) -> np.ndarray:
        distance = np.full(self.states, np.inf)
        distance[self.start[index]] = 0
        for _ in range(self.states):
            np.minimum.at(distance, self.next_state[index], distance[:, None] + 1)
        return distance


@cache
def make_lake(maps: tuple[str, ...], crossing_steps: int) -> Lake:
    return Lake(maps, crossing_steps)


class SwitchingLake(gym.Env[int, int]):
    """`gymnasium.make("mvp:SwitchingLake-v0")`. The first map lasts `switch_at` crossings.

    Running out of steps is a truncation, as Gymnasium defines it. A seeded reset starts the
    lake's life again, on the first map.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 4}  # type: ignore[misc]

    def __init__(
        self,
        maps: Sequence[str] = MAPS,
        switch_at: int = 201,
        crossing_steps: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.lake, self.switch_at = Lake(maps, crossing_steps), switch_at
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Discrete(self.lake.states)  # type: ignore[assignment]
        self.action_space = gym.spaces.Discrete(len(ACTIONS))  # type: ignore[assignment]
        self._crossings = self._map = self._state = self._steps = 0
        self._over = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._crossings = 0
        self._map = len(self.lake.maps) - 1 if self._crossings >= self.switch_at else 0
        self._state, self._steps, self._over = int(self.lake.start[self._map]), 0, False
        return self._state, {"map": self._map + 1}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"an action is 0 (left), 1 (down), 2 (right) or 3 (up), not {action}")
        state, reward, terminated = self.lake.step(self._map, self._state, action)
        self._state, self._steps = int(state), self._steps + 1
        truncated = not terminated and self._steps >= self.lake.crossing_steps
        if (terminated or truncated) and not self._over:
            self._crossings, self._over = self._crossings + 1, True
        return self._state, float(reward), bool(terminated), truncated, {"map": self._map + 1}

    def render(self) -> Any:
        """The map as text, with the agent as @."""
        rows = [list(row) for row in self.lake.maps[self._map]]
        row, column = self.lake.cells[self._state]
        rows[row][column] = "@"
        return "\n".join(map("".join, rows)) if self.render_mode == "ansi" else None
