from fractions import Fraction

import numpy as np
import pytest

from mvp.core.clock import Cadence, Clock, UpdateGroup
from mvp.core.options import Options
from mvp.core.schedule import Schedule, Timetable, make_schedules, never_firing
from tests.mvp.core.parts import make_agent


def live(agent, decisions, repeat=1, most=3):
    """The training loop's stages for run 0, with no learning. Yields where it would measure."""
    clock, runs = agent.clock, np.array([0])
    timetable = Timetable([make_schedules(agent.options)])
    while clock.steps[0] < decisions * repeat or agent.pending_updates().any():
        if not agent.pending_updates().any():
            clock.decisions += clock.warm
            clock.steps += repeat
            clock.warm[:] = clock.steps >= agent.options.warmup_steps
            timetable.intervene(agent, runs)
        for turn in agent.update_groups(most, most):
            assert 1 <= turn.updates <= most
        yield int(clock.steps[0]), int(clock.updates[0])


@pytest.mark.parametrize("priming", [0, 7])
@pytest.mark.parametrize("ratio", ["1", "8", "1/4", "1/3", "29/100", "5/2"])
def test_updates_are_priming_plus_the_floor_of_decisions_times_ratio(ratio, priming):
    ratio = Fraction(ratio)
    agent = make_agent([0], replay_ratio=float(ratio), warmup_steps=5, prime_updates=priming)
    expected = dict.fromkeys(range(1, 5), 0)
    expected |= {5 + d: priming + int(d * ratio) for d in range(101)}
    assert dict(live(agent, 105)) == expected


def test_runs_share_a_turn_only_if_they_owe_the_same():
    clock = Clock(5, Options(prime_updates=100, replay_ratio=2))
    clock.warm[:] = [False, True, True, True, True]
    clock.updates[:] = [0, 98, 100, 100, 104]
    clock.decisions[:] = [0, 0, 1, 9, 3]
    assert clock.pending_updates().tolist() == [0, 2, 2, 18, 2]
    turns = set(clock.groups(clock.pending_updates(), 8, 8))
    assert turns == {
        UpdateGroup((1,), 2, True),
        UpdateGroup((2, 4), 2, False),
        UpdateGroup((3,), 8, False),
    }


def test_updates_wait_while_the_buffer_is_empty():
    agent = make_agent()
    agent.clock.warm[:], agent.clock.decisions[:] = True, 3
    agent.runs[0].replay.clear()
    assert agent.pending_updates().tolist() == [0, 3]


def measured(cadence, decisions, repeat, priming_too=False, **settings):
    agent, moments = make_agent([0], **settings), []

    def measure():
        clock = agent.clock
        if cadence.due(clock, clock.steps >= decisions * repeat, priming_too)[0]:
            moments.append((clock.steps[0], clock.updates[0]))
            cadence.done(clock, 0)

    measure()
    for _ in live(agent, decisions, repeat):
        measure()
        measure()  # must add nothing
    return moments


@pytest.mark.parametrize(
    ("decisions", "steps"), [(6, [0, 12, 20, 24]), (8, [0, 12, 20, 32]), (1, [0, 4])]
)
def test_cadence_is_the_start_each_multiple_and_the_end_once_updates_are_made(decisions, steps):
    cadence = Cadence(1, "steps", 10, at_start=True)
    found = measured(cadence, decisions, repeat=4, warmup_steps=4, replay_ratio=5)
    assert found == [(step, 5 * max(step // 4 - 1, 0)) for step in steps]


def test_priming_is_measured_at_its_marks_and_its_end():
    cadence = Cadence(1, "steps", 1000)
    found = measured(cadence, 6, 1, priming_too=True, warmup_steps=4, prime_updates=103)
    assert found == [*[(4, n) for n in range(5, 101, 5)], (4, 103), (6, 105)]


def fired(decisions, repeat=1, **settings):
    """The steps and updates at each intervention."""
    moments = []

    def note(run):
        moments.append((agent.clock.steps[0], agent.clock.updates[0]))

    agent = make_agent([0], intervention=note, **settings)
    list(live(agent, decisions, repeat))
    assert agent.clock.resets[0] == len(moments)
    return moments


def test_a_schedule_in_steps_fires_at_the_decision_after_each_multiple():
    assert fired(30, warmup_steps=2, reset_every_steps=10) == [(11, 8), (21, 18)]
    # Steps go 4, 8, 12, ...: the multiples are reached at 12, 20, 32 and, too late, 40.
    assert fired(10, 4, warmup_steps=4, reset_every_steps=10) == [(16, 2), (24, 4), (36, 7)]


def test_a_schedule_in_updates_ignores_priming():
    found = fired(12, warmup_steps=2, prime_updates=25, replay_ratio=4, reset_every_updates=10)
    assert found == [(6, 25 + 12), (8, 25 + 20), (11, 25 + 32)]


def test_a_schedule_finer_than_a_decision_fires_once_for_each():
    found = fired(4, warmup_steps=1, replay_ratio=8, reset_every_updates=2)
    assert found == [(3, 8)] * 4 + [(4, 16)] * 4


def test_a_reset_after_priming_fires_once():
    assert fired(9, warmup_steps=2, prime_updates=25, reset_after_priming=True) == [(3, 25)]
    assert fired(9, warmup_steps=2, reset_after_priming=True) == []


@pytest.mark.parametrize(
    ("every", "offset", "moments"),
    [(100, -1, [99, 199, 299]), (10, 3, [13, 23, 33]), (1, -1, [1, 2, 3]), (5, -12, [3, 8, 13])],
)
def test_a_schedule_is_due_at_k_times_every_plus_offset(every, offset, moments):
    schedule = Schedule("", print, "episodes", every, offset)
    assert [schedule.next_after(now) for now in [0, *moments[:-1]]] == moments


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({"reset_every_steps": 19}, False),
        ({"reset_every_steps": 20}, True),
        ({"reset_every_updates": 14}, False),
        ({"reset_every_updates": 15}, True),
        ({"reset_after_priming": True, "prime_updates": 3}, False),
        ({"reset_after_priming": True}, True),
    ],
)
def test_there_is_a_warning_exactly_when_a_schedule_never_fires(settings, idle):
    options = Options(**settings)
    last = {"earlier_steps": 19, "later_updates": 14, "primed": options.prime_updates > 0}
    warnings = never_firing(make_schedules(options), last)
    flag = "--" + next(iter(settings)).replace("_", "-")
    assert [warning.split()[0] for warning in warnings] == [flag] * idle
    assert (not fired(20, warmup_steps=5, **settings)) == idle
