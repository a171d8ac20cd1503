"""Learning curves as people really have them."""

import numpy as np
import pytest
from torch.utils.tensorboard import SummaryWriter

from full.stored import load
from mvp.settings import InputError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(" | ", "\n") + "\n", encoding="utf-8")
    return folder


def last_rows(results):
    return results.eval.sort_values("env_step").groupby(["method", "task", "seed"]).tail(1)


def judged(folder, *columns, layout=()):
    """Each method's mean last return, and the notes."""
    results = load(folder, columns=columns, layout=layout)
    return last_rows(results).groupby("method")["return"].mean().to_dict(), " ".join(results.notes)


def ends(folder, *names):
    rows = last_rows(load(folder, layout=names))[["method", "task", "seed", "env_step", "return"]]
    return sorted(map(tuple, rows.to_numpy()))


def evaluations(folder, last):
    folder.mkdir(parents=True)
    np.savez(folder / "evaluations.npz", timesteps=[5, 9], results=[[0, 0], [last - 1, last + 1]])


def events(folder, returns, tag="charts/episodic_return", **arguments):
    with SummaryWriter(folder) as writer:
        lines = "\n".join(f"|{name}|{value}|" for name, value in arguments.items())
        writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{lines}")
        for step, value in returns.items():
            writer.add_scalar(tag, value, step)
            writer.add_scalar("losses/qf1_loss", 7, step)


@pytest.mark.parametrize(
    "text",
    [
        "seed,step,return | 1,0,3 | 1,90,30 | 2,0,4 | 2,90,60",
        "Agent,Task,Seed,Step,Frame,Episode_Reward,hour | "
        "a,dog_run,1,45,90,30,1.5 | a,dog_run,2,45,90,60,1.5",
        "algo;env;seed;timesteps;score | a;dog-run;1;90;30 | a;dog-run;2;90;60",
        "Results of May, by seed | seed;step;reward | 1;90;30 | 2;90;60",
        "My results,, |  | seed,step,reward | 1,90,30 | 2,90,60",
        "env_name,seed,metric,env_step,value | dog-run,1,return,90,45 | dog-run,1,loss,90,7",
    ],
)
def test_usual_column_names_and_a_title(tmp_path, text):
    folder = write(tmp_path, {"a/dog-run.csv": text})
    assert judged(folder)[0] == {"a": 45}
    assert load(folder).eval["env_step"].max() == 90


@pytest.mark.parametrize(
    ("column", "rows", "expected"),
    [
        ("algorithm", "x,1,9,10 | x,2,9,12 | y,3,9,500 | y,4,9,510", {"x": 11, "y": 505}),
        ("variant", "x,1,9,10 | x,2,9,12 | y,3,9,500", {"x": 11, "y": 500}),
        ("lr", "1,1,0,0 | 1,1,9,10 | 2,1,0,0 | 2,1,9,30", {"m, lr=1": 10, "m, lr=2": 30}),
        ("hours", "1,1,0,0 | 2,1,9,10 | 1,2,0,0 | 3,2,9,30", {"m": 20}),
    ],
)
def test_a_column_that_tells_methods_apart_is_never_pooled_over(tmp_path, column, rows, expected):
    folder = write(tmp_path, {"m/dog-run.csv": f"{column},seed,step,return | {rows}"})
    assert judged(folder)[0] == expected


def test_a_name_for_each_run_is_pooled_only_under_a_method_that_was_stated(tmp_path):
    write(tmp_path, {"a/dog-run.csv": "run,seed,step,return | x,1,9,10 | y,2,9,30"})
    write(tmp_path, {"b/dog-run.csv": "algo,run,seed,step,return | m,x,1,9,10 | m,y,2,9,30"})
    assert judged(tmp_path / "a")[0] == {"x": 10, "y": 30}
    assert judged(tmp_path / "a", layout=["method=m"])[0] == {"m": 20}
    scores, notes = judged(tmp_path / "b")
    assert scores == {"m": 20} and "--columns method=run" in notes
    assert judged(tmp_path / "b", "method=run")[0] == {"x": 10, "y": 30}


def test_repeated_rows_count_as_their_mean_only_if_the_file_states_their_method(tmp_path):
    write(tmp_path, {"a.csv": "algo,seed,step,return | m,1,9,10 | m,1,9,20 | m,2,9,45"})
    scores, notes = judged(tmp_path)
    assert scores == {"m": 30} and "repeats a seed and step in 1 row(s)" in notes
    write(tmp_path, {"a.csv": "seed,step,return | 1,9,10 | 1,9,20"})
    with pytest.raises(InputError, match="two returns for one seed and step"):
        load(tmp_path)


def test_a_file_with_no_returns_is_left_out_with_a_note(tmp_path):
    header = "exp_name,env_name,seed,metric,env_step,value"
    files = {
        "a.csv": f"{header} | m,dog-run,0,avg_return,9,15",
        "b.csv": f"{header} | n,x,0,cells,9,7",
    }
    scores, notes = judged(write(tmp_path, files))
    assert scores == {"m": 15} and "Left out" in notes and "b.csv" in notes


def test_a_tensorboard_export_is_told_which_flag_it_needs(tmp_path):
    write(
        tmp_path, {f"sac/Pendulum-v1_{n}.csv": f"Wall time,Step,Value | 1.5,9,{-n}" for n in (1, 3)}
    )
    with pytest.raises(InputError, match="--columns return=NAME"):
        load(tmp_path)
    assert judged(tmp_path, "return=Value")[0] == {"sac": -2}


@pytest.mark.parametrize("columns", [[], ["return=* - eval/return"], ["return=eval/return"]])
def test_the_groups_of_a_wandb_export_are_methods(tmp_path, columns):
    names = [f"algo: {a} - eval/return{end}" for a in ("sac", "td3") for end in ("", "__MIN")]
    write(tmp_path, {"export.csv": f"Step,{','.join(names)} | 5,9,8,3,2 | 9,640,600,130,99"})
    scores, notes = judged(tmp_path, *columns)
    assert scores == {"sac": 640, "td3": 130} and "mean of a group" in notes


def test_the_runs_of_a_wandb_export_are_named_by_their_columns(tmp_path):
    runs = ["Hopper-v4__sac__1__170", "Hopper-v4__sac__2__171", "calm-sun-3", "warm-sea-4"]
    header = ",".join(f"{run} - charts/episodic_return,{run} - _step" for run in runs)
    write(tmp_path, {"export.csv": f"global_step,{header} | 8,1,0,2,0,3,0,4,0 | 9,,,20,1,,,,"})
    assert ends(tmp_path) == [
        ("calm-sun-3", "unnamed", 0, 8, 3),
        ("sac", "Hopper-v4", 1, 8, 1),
        ("sac", "Hopper-v4", 2, 9, 20),
        ("warm-sea-4", "unnamed", 0, 8, 4),
    ]
    assert ends(tmp_path, "*-*-*:method=td3", "task=Hopper-v4")[2:] == [
        ("td3", "Hopper-v4", 0, 8, 3),
        ("td3", "Hopper-v4", 1, 8, 4),
    ]


def test_evaluations_in_a_folder_for_each_algorithm(tmp_path):
    evaluations(tmp_path / "sac", 700)
    evaluations(tmp_path / "td3", 100)
    scores, notes = judged(tmp_path)
    assert scores == {"sac": 700, "td3": 100}
    assert "Read as method “td3”, task unnamed, seed 0" in notes and "--layout" in notes
    (tmp_path / "td3/evaluations.npz").write_bytes(b"broken")
    assert "is not an evaluations.npz" in judged(tmp_path)[1]


def test_the_zoos_runs_are_seeds_unless_their_hyperparameters_differ(tmp_path):
    for number in (1, 2):
        evaluations(tmp_path / f"sac/Mine-v1_{number}", 10 * number)
        write(tmp_path / f"sac/Mine-v1_{number}", {"0.monitor.csv": "r,l,t | -5,9,1.0"})
        write(tmp_path / f"sac/Mine-v1_{number}", {"Mine-v1/config.yml": "gamma: 0.9"})
    assert ends(tmp_path) == [("sac", "Mine-v1", 1, 9, 10), ("sac", "Mine-v1", 2, 9, 20)]
    write(tmp_path, {"sac/Mine-v1_2/Mine-v1/config.yml": "gamma: 0.5"})
    assert sorted(judged(tmp_path)[0].values()) == [10, 20]


def test_progress_gives_its_evaluations_or_else_its_training_returns(tmp_path):
    header = "rollout/ep_rew_mean,time/total_timesteps"
    write(tmp_path, {"a/progress.csv": f"{header},eval/mean_reward | 1,40, | ,50,12 | ,, | 2,80,"})
    write(tmp_path, {"b/progress.csv": f"{header},train/loss | 1,40, | ,,0.5 | 2,80,0.25"})
    assert ends(tmp_path) == [("a", "unnamed", 0, 50, 12), ("b", "unnamed", 0, 80, 2)]
    results = load(tmp_path)
    assert results.runs["training"].tolist() == [False, True]
    assert results.eval["train/loss"].max() == 0.25
    assert "“b” are training returns" in " ".join(results.notes)


def test_the_monitor_files_of_one_run_are_merged_in_the_order_of_time(tmp_path):
    start = '#{{"t_start": {}, "env_id": "Pendulum-v1"}} | r,l,t'.format
    files = {
        "sac/0.monitor.csv": f"{start(100.0)} | -40.5,200,1.0 | -7.0,50,4.0",
        "sac/1.monitor.csv": f"{start(102.0)} | -20.0,100,0.5",
        "sac/2.monitor.csv": start(102.0),
    }
    results = load(write(tmp_path, files))
    assert results.eval[["env_step", "return"]].values.tolist() == [
        [200, -40.5],
        [300, -20],
        [350, -7],
    ]
    assert results.runs[["method", "task", "training"]].values.tolist() == [
        ["sac", "Pendulum-v1", True]
    ]


def test_cleanrl_event_files_are_seeds_unless_their_arguments_differ(tmp_path):
    for seed, lr in [(1, 0.1), (2, 0.1), (3, 0.5)]:
        folder = tmp_path / f"BreakoutNoFrameskip-v4__dqn_atari__{seed}__1700"
        events(folder, {100: 0, 300: seed}, seed=seed, lr=lr, env_id="BreakoutNoFrameskip-v4")
    assert ends(tmp_path) == [
        ("dqn_atari, lr=0.1", "breakout", 1, 300, 1),
        ("dqn_atari, lr=0.1", "breakout", 2, 300, 2),
        ("dqn_atari, lr=0.5", "breakout", 3, 300, 3),
    ]
    assert load(tmp_path).runs["training"].all()


def test_an_event_file_with_an_unknown_tag_is_told_which_flag_it_needs(tmp_path):
    events(tmp_path / "mine", {10: 4}, tag="Test/Score")
    with pytest.raises(InputError, match="holds Test/Score, losses/qf1_loss; name the return"):
        load(tmp_path)
    assert judged(tmp_path, "return=Test/Score")[0] == {"mine": 4}


ONE_RUN, SEEDS = "step,return | 9,{n}", "seed,step,return | {n},9,{n}"


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ("logs/sac.csv", "logs/td3.csv", ONE_RUN),
        ("logs/sac.csv", "logs/td3.csv", SEEDS),
        ("logs/sac.csv", "logs/td3.csv", "task,seed,step,return | dog-run,{n},9,{n}"),
        ("ratio/1/progress.csv", "ratio/8/progress.csv", ONE_RUN),
        ("utd_1.csv", "utd_2.csv", ONE_RUN),
        ("DrQ-v1/seed1.csv", "DrQ-v2/seed2.csv", ONE_RUN),
        ("old/sac/dog-run/seed1.csv", "new/sac/dog-run/seed2.csv", ONE_RUN),
        ("old/dog-run.csv", "new/dog-run.csv", "agent,step,return | sac,9,{n}"),
        ("sac.monitor.csv", "td3.monitor.csv", "r,l,t | {n},9,0.5"),
    ],
)
def test_a_guess_does_not_pool_what_may_be_two_methods(tmp_path, first, second, text):
    write(tmp_path, {first: text.format(n=1), second: text.format(n=2)})
    assert sorted(judged(tmp_path)[0].values()) == [1, 2]


@pytest.mark.parametrize(
    ("path", "names", "task"),
    [
        ("sac/cheetah_run/seed_{}/eval.csv", [], "cheetah-run"),
        ("Hopper-v4/sac-seed{}.csv", [], "Hopper-v4"),
        ("sac/task=PongNoFrameskip-v4,seed={}/progress.csv", [], "pong"),
        ("sac/{}/progress.csv", ["{method}/{seed}/progress.csv", "task=ALE/Pong-v5"], "pong"),
        ("sac-maze-{}.csv", ["{method}-{task}-{seed}"], "maze"),
    ],
)
def test_seeds_are_pooled_where_the_path_or_a_pattern_names_them(tmp_path, path, names, task):
    write(tmp_path, {path.format(n): ONE_RUN.format(n=n) for n in (3, 12)})
    assert ends(tmp_path, *names) == [("sac", task, n, 9, n) for n in (3, 12)]


@pytest.mark.parametrize(
    ("word", "cause"),
    [("{algo}", "takes a pattern"), ("sac", "takes a pattern"), ("x{seed}y", "fits no log")],
)
def test_a_useless_pattern_is_refused(tmp_path, word, cause):
    with pytest.raises(InputError, match=cause):
        load(write(tmp_path, {"sac.csv": "step,return | 9,1"}), layout=[word])


def test_one_column_twice_in_other_capitals(tmp_path):
    text = "agent,env,seed,step,episode_reward,Agent | sac,x,1,9,4,SAC | sac,x,2,9,8,SAC"
    assert judged(write(tmp_path, {"all.csv": text}))[0] == {"sac": 6}


def test_a_run_with_no_return_yet_is_named_and_left_out(tmp_path):
    files = {"a.csv": "Step,x - score,y - score | 9,4,", "b/progress.csv": "step,return"}
    scores, notes = judged(write(tmp_path, files))
    assert scores == {"x": 4} and "“y - score” of a.csv is empty" in notes
    assert "progress.csv: the file has no rows" in notes


def test_an_empty_cell_was_not_measured_and_nan_is_kept(tmp_path):
    rows = load(write(tmp_path, {"m.csv": "step,return | 1,5 | 2, | 3,nan | 4,-inf"})).eval
    assert rows["env_step"].tolist() == [1, 3, 4]
    np.testing.assert_equal(rows["return"].to_numpy(), [5, np.nan, -np.inf])


def test_two_columns_for_one_role_are_refused_with_the_way_out(tmp_path):
    write(tmp_path, {"m/dog-run.csv": "seed,step,returns,score | 1,9,10,20"})
    with pytest.raises(InputError, match="could each give the return"):
        load(tmp_path)
    assert judged(tmp_path, "return=score")[0] == {"m": 20}


@pytest.mark.parametrize(
    "text",
    [
        "task,seed,step,return,score,env,timesteps | t,1,90,30,7,x,1 | t,2,90,60,7,x,1",
        "env_name,seed,metric,env_step,value,score | t,1,avg_return,90,45,7",
        "method,algorithm,step,reward,seed | runs,sac,90,45,1",
    ],
)
def test_a_known_layout_goes_before_other_usual_names(tmp_path, text):
    rows = load(write(tmp_path / "runs", {"dog-run.csv": text})).eval
    assert rows[rows["env_step"] == 90].groupby("method")["return"].mean().to_dict() == {"runs": 45}


def test_a_second_column_of_steps_gets_a_note(tmp_path):
    write(tmp_path, {"t.csv": "seed,step,frame,score | 1,45,90,30"})
    assert "--columns step=step" in " ".join(load(tmp_path).notes)
    assert "--columns" not in " ".join(load(tmp_path, columns=["step=frame"]).notes)


def test_a_setting_whose_runs_start_at_different_steps_is_not_pooled(tmp_path):
    rows = "1,10,1,0.1 | 1,20,2,0.1 | 1,30,3,0.1 | 1,20,20,0.2 | 1,30,30,0.2"
    means, _ = judged(write(tmp_path, {"t.csv": f"seed,step,return,lr | {rows}"}))
    assert sorted(means.values()) == [3, 30]


def test_one_run_in_a_file_of_another_ending(tmp_path):
    write(tmp_path, {"run.tsv": "step\treturn | 10\t5"})
    assert load(tmp_path / "run.tsv").eval["return"].tolist() == [5]
