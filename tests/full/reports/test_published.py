"""Learning curves as people really have them."""

import numpy as np
import pandas as pd
import pytest

from full import report
from full.reports.study import study
from full.stored import load
from mvp.lab.reports import charts
from mvp.lab.reports.study import aggregates, curve_means
from mvp.settings import InputError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace(" | ", "\n") + "\n", encoding="utf-8")
    return folder


def judged(folder, *columns, at=None):
    made = study(load(folder, columns=columns), at)
    means = aggregates(made).query("metric == 'mean'")
    return dict(zip(means["method"], means["value"], strict=True)), " ".join(made.notes)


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
        ("variant", "x,1,9,10 | x,2,9,12 | y,3,9,500", {"m [variant=x]": 11, "m [variant=y]": 500}),
        ("lr", "1,1,0,0 | 1,1,9,10 | 2,1,0,0 | 2,1,9,30", {"m [lr=1]": 10, "m [lr=2]": 30}),
        ("hours", "1,1,0,0 | 2,1,9,10 | 1,2,0,0 | 3,2,9,30", {"m": 20}),
    ],
)
def test_a_column_that_tells_methods_apart_is_never_pooled_over(tmp_path, column, rows, expected):
    folder = write(tmp_path, {"m/dog-run.csv": f"{column},seed,step,return | {rows}"})
    assert judged(folder)[0] == expected


def test_a_column_with_a_value_for_each_run_gets_a_note_and_can_name_the_method(tmp_path):
    folder = write(tmp_path, {"m/dog-run.csv": "run,seed,step,return | x,1,9,10 | y,2,9,30"})
    scores, notes = judged(folder)
    assert scores == {"m": 20} and "--columns method=run" in notes
    assert judged(folder, "method=run")[0] == {"x": 10, "y": 30}


def test_repeated_rows_count_as_their_mean_with_a_note(tmp_path):
    folder = write(tmp_path, {"m/dog-run.csv": "seed,step,return | 1,9,10 | 1,9,20 | 2,9,45"})
    scores, notes = judged(folder)
    assert scores == {"m": 30} and "repeats a seed and step in 1 row(s)" in notes


def test_a_file_with_no_returns_is_left_out_with_a_note(tmp_path):
    header = "exp_name,env_name,seed,metric,env_step,value"
    files = {
        "a.csv": f"{header} | m,dog-run,0,avg_return,9,15",
        "b.csv": f"{header} | n,x,0,cells,9,7",
    }
    scores, notes = judged(write(tmp_path, files))
    assert scores == {"m": 15} and "Left out" in notes and "b.csv" in notes


def test_methods_on_different_steps_are_compared_at_their_common_end(tmp_path):
    files = {
        "a/dog-run.csv": "seed,step,return | 0,1,0 | 0,200,400 | 0,400,800",
        "b/dog-run.csv": "seed,step,return | 0,1,5 | 0,150,10 | 0,300,20",
    }
    scores, notes = judged(write(tmp_path, files))
    assert scores == {"a": 600, "b": 20} and "interpolated" in notes and "step 300" in notes
    assert judged(tmp_path, at=225)[0] == {"a": 450, "b": 15}


def test_seeds_on_irregular_steps_are_all_scored(tmp_path):
    steps = np.random.default_rng(0).integers(50, 150, (5, 10)).cumsum(1)
    steps[:, -1] = [2000, 2001, 2002, 2003, 2004]
    rows = [f"{seed},{step},{step / 10}" for seed, own in enumerate(steps) for step in own]
    made = study(load(write(tmp_path, {"m/dog-run.csv": " | ".join(["seed,step,return", *rows])})))
    assert made.runs["score"].tolist() == pytest.approx([200] * 5)


def test_exports_of_tensorboard_and_wandb_are_told_which_flag_they_need(tmp_path):
    board = {
        f"tb/sac/run-Pendulum-v1_{n}.csv": f"Wall time,Step,Value | 1.5,9,{-n}" for n in (1, 3)
    }
    wide = "Step,a - eval,a - eval__MIN,b - eval | 8,1,0, | 9,10,0,30"
    write(tmp_path, board | {"wb/sac/dog-run.csv": wide})
    for folder in ("tb", "wb"):
        with pytest.raises(InputError, match="--columns return=NAME"):
            load(tmp_path / folder)
    assert judged(tmp_path / "tb", "return=Value")[0] == {"sac": -2}
    assert set(load(tmp_path / "tb", columns=["return=Value"]).runs["task"]) == {"Pendulum-v1"}
    assert judged(tmp_path / "wb", "return=* - eval")[0] == {"sac": 20}


def test_stable_baselines_evaluations(tmp_path):
    for number in (1, 2):
        (folder := tmp_path / f"sac/Pendulum-v1_{number}").mkdir(parents=True)
        np.savez(
            folder / "evaluations.npz", timesteps=[5, 9], results=[[0, 0], [number, 3 * number]]
        )
    assert judged(tmp_path)[0] == {"sac": 3}
    assert load(tmp_path).runs[["task", "seed"]].to_numpy().tolist() == [
        ["Pendulum-v1", n] for n in (0, 1)
    ]
    (folder / "evaluations.npz").write_bytes(b"broken")
    assert "is not an evaluations.npz" in judged(tmp_path)[1]


def test_two_columns_for_one_role_are_refused_with_the_way_out(tmp_path):
    write(tmp_path, {"m/dog-run.csv": "seed,step,returns,score | 1,9,10,20"})
    with pytest.raises(InputError, match="could each give the return"):
        load(tmp_path)
    assert judged(tmp_path, "return=score")[0] == {"m": 20}


def test_eight_methods_share_one_panel_and_no_interval_leaves_the_possible_scores(tmp_path):
    rows = [f"m{n},{seed},9,{score}" for n in range(8) for seed, score in enumerate([1, 5, 990])]
    write(tmp_path, {"in/dog-run.csv": " | ".join(["method,seed,step,return", *rows])})
    made = study(load(tmp_path / "in"))
    assert len(charts.curves(made, curve_means(made)).axes) == 1
    report.main([str(tmp_path / "in"), "--out", str(tmp_path / "out")])
    for name in ("aggregates", "curves", "tasks"):
        table = pd.read_csv(tmp_path / f"out/{name}.csv")
        assert set(table["low"]) == {0} and set(table["high"]) == {1000}


@pytest.mark.parametrize(
    "text",
    [
        "task,seed,step,return,score,env,timesteps | t,1,90,30,7,x,1 | t,2,90,60,7,x,1",
        "env_name,seed,metric,env_step,value,score | t,1,avg_return,90,45,7",
        "method,algorithm,step,reward,seed | runs,sac,90,45,1",
        ",step,return | 0,10,1 | 1,90,45",
    ],
)
def test_a_known_layout_goes_before_other_usual_names(tmp_path, text):
    rows = load(write(tmp_path / "runs", {"t.csv": text})).eval
    assert rows[rows["env_step"] == 90].groupby("method")["return"].mean().to_dict() == {"runs": 45}


def test_a_second_column_of_steps_gets_a_note(tmp_path):
    write(tmp_path, {"t.csv": "seed,step,frame,score | 1,45,90,30"})
    assert "--columns step=step" in " ".join(load(tmp_path).notes)
    assert not load(tmp_path, columns=["step=frame"]).notes


def test_a_setting_whose_runs_start_at_different_steps_is_not_pooled(tmp_path):
    rows = "1,10,1,0.1 | 1,20,2,0.1 | 1,30,3,0.1 | 1,20,20,0.2 | 1,30,30,0.2"
    means, _ = judged(write(tmp_path, {"t.csv": f"seed,step,return,lr | {rows}"}))
    assert sorted(means.values()) == [3, 30]


def test_one_run_in_a_file_of_another_ending(tmp_path):
    write(tmp_path, {"run.tsv": "step\treturn | 10\t5"})
    assert load(tmp_path / "run.tsv").eval["return"].tolist() == [5]
