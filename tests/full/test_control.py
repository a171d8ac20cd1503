import subprocess
import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from full.control import ControlTask, SimulatorFault, _dm_control, make_env
from full.envs.tasks import DMC15, DOG, HUMANOID, TASKS, canonical
from mvp.settings import InputError
from tests.full import tiny


def python(code, cwd, **variables):
    command, env = [sys.executable, "-c", code], tiny.environment(**variables)
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


def test_the_names_are_dm_controls_own():
    suite, _ = _dm_control()
    assert sorted(TASKS) == sorted(f"{domain}-{task}" for domain, task in suite.ALL_TASKS)
    assert {*DMC15, *DOG, *HUMANOID} <= set(TASKS)
    assert len(set(DMC15)) == 15
    assert [canonical(task) for task in TASKS] == list(TASKS)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("dog_run", "dog-run"),
        ("Dog-Run", "dog-run"),
        ("ball_in_cup-catch", "ball_in_cup-catch"),
        ("finger_turn_hard", "finger-turn_hard"),
        ("humanoid_cmu_walk", "humanoid_CMU-walk"),
        ("Pendulum-v1", "Pendulum-v1"),
    ],
)
def test_spellings(typed, name):
    assert canonical(typed) == name


def test_a_typo_gets_the_nearest_names():
    with pytest.raises(InputError, match=r"--task 'chetah-run'.*nearest are cheetah-run"):
        canonical("chetah-run")


@pytest.mark.parametrize(
    ("task", "sizes"),
    [("dog-run", (223, 38)), ("humanoid-walk", (67, 21)), ("quadruped-run", (78, 12))],
)
def test_sizes(task, sizes):
    env = make_env(task)
    obs, _ = env.reset(seed=0)
    assert obs.dtype == np.float32
    assert (*obs.shape, *env.action_space.shape) == sizes
    assert obs in env.observation_space


def test_scalars_and_matrices_are_flattened_in_the_tasks_order():
    env = ControlTask("manipulator-bring_ball")
    obs, _ = env.reset(seed=0)
    entries = env.env.task.get_observation(env.env.physics)
    assert entries["arm_pos"].shape == (8, 2)
    assert obs.tolist() == [np.float32(x) for entry in entries.values() for x in entry.flat]

    env = ControlTask("walker-walk")
    obs, _ = env.reset(seed=0)
    assert obs[14] == np.float32(env.env.physics.torso_height())  # a scalar, after 14 orientations


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_gymnasium_accepts_it():
    check_env(ControlTask("cartpole-swingup"), skip_render_check=True)


def test_an_episode_is_dm_controls_own_and_ends_in_a_truncation():
    env = make_env("cartpole-swingup")
    env.reset(seed=0)
    theirs = _dm_control()[0].load("cartpole", "swingup")
    theirs.reset()
    with theirs.physics.reset_context():
        theirs.physics.set_state(env.unwrapped.env.physics.get_state())
    for action in np.random.default_rng(0).uniform(-1, 1, (1000, 1)):
        _, reward, terminated, truncated, _ = env.step(action)
        step = theirs.step(action)
        assert (reward, terminated, truncated) == (step.reward, False, step.last())
    assert truncated


def test_only_a_discount_of_zero_is_terminal():
    env = make_env("lqr-lqr_2_1")
    env.reset(seed=0)
    physics = env.unwrapped.env.physics
    with physics.reset_context():
        physics.data.qpos[:] = 0  # the goal
    assert env.step(np.zeros(1))[2:4] == (True, False)


def test_unstable_physics_is_a_fault_and_a_reset_cures_it():
    env = ControlTask("cartpole-swingup")
    first, _ = env.reset(seed=0)
    env.env.physics.data.qvel[:] = 1e30
    with pytest.raises(SimulatorFault, match="mjWARN_BAD"):
        env.step(np.zeros(1))
    assert np.array_equal(env.reset(seed=0)[0], first)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("Pendulun-v1", "Pendulum"),
        ("absent_module:Thing-v0", "absent_module"),
        ("a:b:Thing-v0", ""),
    ],
)
def test_gymnasium_ids_that_are_refused(task, cause):
    with pytest.raises(InputError, match=f"--task {task}.*{cause}"):
        make_env(task)


@pytest.mark.parametrize(
    ("task", "asked", "limit"),
    [("Pendulum-v1", 0, 200), ("Pendulum-v1", 300, 300)],
)
def test_a_gymnasium_task_keeps_its_time_limit_unless_another_is_given(task, asked, limit):
    env = make_env(task, asked)
    env.reset(seed=0)
    still = np.zeros(env.action_space.shape, np.float32)
    assert [env.step(still)[3] for _ in range(limit)].index(True) == limit - 1


@pytest.mark.slow
def test_with_no_display_training_needs_no_opengl_and_escape_says_that_it_does(tmp_path):
    code = (
        "import os; from full.control import make_env; from full.train import main\n"
        "make_env('cartpole-swingup').reset()\n"
        "from dm_control import _render\n"
        "print(_render.BACKEND, os.environ.get('MUJOCO_GL'))\n"
        "main(['--task', 'quadruped-escape'])"
    )
    done = python(code, tmp_path)
    assert done.stdout.split()[:2] == ["off", "None"]
    assert done.returncode == 2
    assert "quadruped-escape needs an OpenGL context" in done.stderr
    assert not list(tmp_path.rglob("config.json"))  # so the folder is free for another run


@pytest.mark.slow
def test_the_users_mujoco_gl_is_obeyed(tmp_path):
    done = python("from full.train import main; main([])", tmp_path, MUJOCO_GL="crayon")
    assert done.returncode == 2
    assert "MUJOCO_GL=crayon" in done.stderr


@pytest.mark.slow
def test_without_the_extra_gymnasium_works_and_the_suite_says_what_to_install(tmp_path):
    code = (
        "import sys; sys.modules['dm_control'] = sys.modules['mujoco'] = None\n"
        "from full.train import main\n"
        f"main({tiny.flags('out', task='Pendulum-v1')})\n"
        "main([])"
    )
    done = python(code, tmp_path)
    assert tiny.record(tmp_path / "out")["completed_steps"] == 60
    assert done.returncode == 2
    assert 'pip install ".[full]"' in done.stderr
    assert "Traceback" not in done.stderr
