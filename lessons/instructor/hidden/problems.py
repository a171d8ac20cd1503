"""The answer to each question of lessons/grading/problems.py, from a student's numbers."""

import math


def squared_td_error(
    reward: float, q: float, discount: float, first: float, second: float
) -> float:
    return (q - reward - discount * max(first, second)) ** 2


def replay_count(draws: int, steps: int, stored: int) -> float:
    return sum(draws / step for step in range(stored, steps + 1))


def squashed_log_density(mean: float, std: float, noise: float) -> float:
    slope = 1 - math.tanh(mean + std * noise) ** 2
    return -(noise**2) / 2 - math.log(std * math.sqrt(2 * math.pi) * slope)


def failures_needed(successes: int, mean: float) -> float:
    return successes / mean - successes


def draws_in_a_life(every: int, ratio: int, batch: int, capacity: int) -> float:
    return every * ratio * batch / capacity


def one_weight(factor: float, discount: float, lr: float, updates: int) -> float:
    return (1 + lr * (discount * factor - 1)) ** updates


def second_adam_step(lr: float, first: float, second: float) -> float:
    m = (0.9 * first + second) / 1.9
    v = (0.999 * first**2 + second**2) / 1.999
    return -lr * m / math.sqrt(v)


def normalised_value(x: float, y: float, u: float, v: float, bias: float) -> float:
    return (u * x + v * y) / math.hypot(x, y) + bias


def dormancy_threshold(**activity: float) -> float:
    return sorted(activity.values())[1] / (sum(activity.values()) / len(activity))


def eight_scores(**scores: float) -> float:
    return sum(sorted(scores.values())[2:6]) / 4


def bias_of_the_minimum(critics: int, value: float, error: float) -> float:
    return value - error * (1 - 2 * 0.5**critics)
