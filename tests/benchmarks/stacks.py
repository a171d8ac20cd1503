"""What a stack costs when its episodes end early, against the same stack when they do not matter.

Walker2d's episodes end when it falls. At action repeat 2 that cuts some decisions short, so the
seeds finish their warm-up at different times. At repeat 1 no decision is short.
"""

from time import process_time

from full.config import Config
from full.training import loop
from full.training.state import make_state
from mvp.lab.execution.machine import tuned
from tests.benchmarks.timing import print_header, print_row

SEEDS, TURN = 5, 10  # a turn is this many decisions of each seed


def warmed_up(repeat):
    unmeasured = {"eval_every": 10**9, "log_every": 10**9, "eval_episodes": 1}
    config = Config(
        algorithm="td3", task="Walker2d-v5", action_repeat=repeat, warmup_steps=1000, **unmeasured
    )
    state = make_state(config, range(SEEDS))
    stages = loop.train(state)
    while state.clock.updates.min() < 4:
        next(stages)
    return state, stages


def seconds_for_a_turn(state, stages):
    goal, start = state.clock.decisions.sum() + SEEDS * TURN, process_time()
    while state.clock.decisions.sum() < goal:
        next(stages)
    return process_time() - start


def main(brief):
    turns = 2 if brief else 10
    with tuned(threads=1):
        stacks = [warmed_up(repeat) for repeat in (1, 2)]
        # They take turns, so that a slow spell of the machine slows both.
        seconds = [[seconds_for_a_turn(*stack) for stack in stacks] for _ in range(turns)]
    one, two = (1000 * sum(column) / (turns * TURN) for column in zip(*seconds, strict=True))
    title = f"TD3 on Walker2d-v5: CPU milliseconds for one decision of {SEEDS} seeds, with updates"
    print_header(title, "action repeat 1", "action repeat 2", "2 ÷ 1")
    print_row(f"{one:.1f}", f"{two:.1f}", f"{two / one:.2f}")
