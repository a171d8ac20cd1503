import json
import re
from pathlib import Path

import pytest

from full import stored
from full.stored import load
from mvp.lab.reading import collection, sources
from mvp.lab.storage.files import write_json
from mvp.settings import InputError
from tests.full.folders import SIMBA, TDMPC2, TIDY, run_folder, write

ROWS = [[1, 0, 1.5], [2, 0, 2.5], [1, 100, 10.5], [2, 100, 30.5]]
RESAVED = {
    "as it was": lambda text: text,
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title": lambda text: "Results\n" + text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "capitals": lambda text: re.sub(r"^.*|avg_return|dog.run", lambda m: m[0].upper(), text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "remarks": lambda text: text.replace("\n", ",checked\n"),
    "columns reversed": lambda text: re.sub(r".+", lambda m: ",".join(m[0].split(",")[::-1]), text),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "exponents, as R writes": lambda text: re.sub(r"100(\.0)?", "1e+02", text),
    "sorted": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]),
}
SPOILED = {
    "is '1,5'; it must be a number with a decimal point": (
        lambda text: text.replace(",", ";").replace(".5", ",5")
    ),
    "cells under": lambda text: text.replace("10.5", "10,5"),
    "is '1.000'; it must be a whole number": lambda text: re.sub(r"100(\.0)?", "1.000", text),
    "is '1.005e2'; it must be a whole": lambda text: re.sub(r"100(\.0)?", "1.005e2", text),
    "no rows of data": lambda text: text.split()[0],
    "two columns called seed": lambda text: text.replace("\n", ",3\n").replace(
        ",3\n", ",seed\n", 1
    ),
    "cannot be read": lambda text: text.replace("10.5", '"10.5'),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["tdmpc2", "simba", "tidy", "eval"])
def sample(request):
    """A file that holds ROWS, for the method `mine` on dog-run."""
    if request.param == "eval":
        run_folder("mine", "mine", {1: [1.5, 10.5], 2: [2.5, 30.5]})
        return Path("mine/eval.csv")
    write("mine/dog-run.csv", {"tdmpc2": TDMPC2, "simba": SIMBA, "tidy": TIDY}[request.param])
    return Path("mine/dog-run.csv")


@pytest.mark.parametrize("change", RESAVED)
def test_each_layout_reads_the_same_however_it_was_saved(sample, change):
    write(sample, RESAVED[change](sample.read_text()))
    rows = load(sample).eval[["method", "task", "seed", "env_step", "return"]]
    assert rows.values.tolist() == [["mine", "dog-run", *row] for row in ROWS]


@pytest.mark.parametrize("cause", SPOILED)
def test_a_doubtful_file_is_refused_with_its_cause(sample, cause):
    write(sample, SPOILED[cause](sample.read_text()))
    for path in (sample, "mine"):
        with pytest.raises(InputError, match=re.escape(cause)):
            load(path)


def test_a_repeated_row_is_refused_in_our_file_and_noted_in_a_publishers(sample):
    write(sample, sample.read_text() + sample.read_text().split()[-1])
    if sample.name == "eval.csv":
        with pytest.raises(InputError, match="this seed and step came before"):
            load(sample)
    else:
        assert "repeats a seed and step in 1 row(s)" in " ".join(load(sample).notes)


def test_a_file_in_another_encoding_is_refused(sample):
    sample.write_text(sample.read_text(), encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(sample)


def test_train_csv_may_gain_a_column_of_remarks_but_no_word_among_numbers():
    run_folder("a", "a", {0: [0, 1]})
    header, first, second = Path("a/train.csv").read_text().split()
    write("a/train.csv", f"{header},remarks,mine,lost\n{first},odd,1,nan\n{second},,2,\n")
    rows = load("a").train
    assert "remarks" not in rows and rows["mine"].tolist() == [1, 2] and rows["lost"].isna().all()
    write("a/train.csv", f"{header},mine\n{first},odd\n{second},2\n")
    with pytest.raises(InputError, match="line 2: mine is 'odd'"):
        load("a")


def test_two_spellings_of_a_method_are_refused():
    write("a.csv", TIDY.replace("mine", "Mine", 1))
    with pytest.raises(InputError, match="line 3: 'mine' was 'Mine' above"):
        load("a.csv")


def test_other_files_in_a_folder_are_named_and_left_out():
    write("all/a.csv", TIDY)
    write("all/b.csv", "name,mark\nA,1")
    write("all/config.json", "// another program's")
    results = load("all")
    assert len(results.runs) == 2
    assert len(results.notes) == 1 and "b.csv: the file has no column" in results.notes[0]


def test_published_tasks_get_our_names_and_others_keep_theirs():
    for name in ("finger-turn-hard", "cup-catch", "mw-push"):
        write(f"theirs/{name}.csv", TDMPC2)
    assert set(load("theirs").runs["task"]) == {"finger-turn_hard", "ball_in_cup-catch", "mw-push"}


@pytest.mark.parametrize(
    ("other", "methods"),
    [
        (",32,,", ["mine, replay-ratio=8", "mine, replay-ratio=32"]),
        (",8,500,", ["mine, reset-interval=0", "mine, reset-interval=500"]),
    ],
)
def test_one_published_name_is_split_by_ratio_and_reset_interval(other, methods):
    write("a.csv", TIDY + TIDY.partition("\n")[2].replace(",8,,", other))
    assert load("a.csv").runs["method"].unique().tolist() == methods


def test_stacks_merge_and_a_sweeps_own_files_are_no_runs():
    run_folder("sweep/a/dog-run/seeds-0-1", "a", {0: [1], 1: [2]})
    run_folder("sweep/a/dog-run/seeds-2-2", "a", {2: [3]}, steps=900, log_every=7)
    write_json(Path("sweep/config.json"), {"command": "full.sweep"})
    write("sweep/scores.csv", "method,task,seed,env_step,updates,return\na,dog-run,0,0,0,1\n")
    results = load("sweep", "sweep/a", "sweep/a/dog-run/seeds-2-2/eval.csv")
    assert results.eval[["method", "seed", "return"]].values.tolist() == [
        ["a", seed, seed + 1] for seed in range(3)
    ]
    assert results.notes == []


def test_one_label_with_other_settings_is_another_method():
    run_folder("x/1", "mine", {0: [1]}, lr=0.1)
    run_folder("x/2", "mine", {1: [2]}, lr=0.2)
    write("x/a.csv", TIDY)
    results = load("x")
    methods = ["mine, lr=0.1", "mine, lr=0.2", "mine (published)"]
    assert results.runs["method"].unique().tolist() == methods
    assert results.notes == ["The runs labelled “mine” differ in lr. They are not pooled."]


def amend(folder, **entries):
    path = Path(folder, "config.json")
    write_json(path, json.loads(path.read_text()) | entries)


def test_seeds_from_before_and_after_an_upgrade_are_one_method():
    run_folder("x/1", "a", {0: [1]})
    run_folder("x/2", "a", {1: [2]}, code="b")
    assert load("x").runs["method"].tolist() == ["a", "a"]


@pytest.mark.parametrize("task", ["dog-run", "dog-walk"])
@pytest.mark.parametrize("first", [{}, {"full/algorithms/sac.py": "one"}])
def test_runs_of_edited_code_are_another_method_even_on_another_task(first, task):
    run_folder("x/1", "a", {0: [1]})
    run_folder("x/2", "a", {0: [2]}, task=task)
    amend("x/1", own_files=first)
    amend("x/2", own_files={"full/algorithms/sac.py": "two"})
    results = load("x")
    assert results.runs["method"].nunique() == 2 and "differ in their code" in results.notes[0]


def test_one_method_may_have_other_settings_and_its_own_environment_on_each_task():
    run_folder("x/1", "a", {0: [1]}, action_repeat=4)
    run_folder("x/2", "a", {0: [2]}, action_repeat=1, task="Pendulum-v1")
    amend("x/2", own_files={"myenv.py": "one"})
    assert load("x").runs["method"].tolist() == ["a", "a"]


def test_a_job_has_the_label_and_the_place_that_its_sweep_gave_it():
    jobs = {"z/dog-run/seeds-0-0": {"label": "first"}, "b/dog-run/seeds-0-0": {"label": "second"}}
    for job in jobs:
        run_folder(f"sweep/{job}", "stored", {0: [1]})
    write_json(Path("sweep/config.json"), {"command": "full.sweep", "jobs": jobs})
    assert load("sweep").runs["method"].tolist() == ["first", "second"]
    assert load("sweep/b/dog-run/seeds-0-0").runs["method"].tolist() == ["second"]


def test_a_run_keeps_its_own_columns_and_its_event_files_are_no_runs():
    run_folder("a", "a", {0: [1]})
    write("a/events/seed-0/events.out.tfevents.1.x", "")
    header, row = Path("a/eval.csv").read_text().split()
    write("a/eval.csv", f"{header},Success\n{row},0.5\n")
    results = load("a")
    assert results.eval["Success"].tolist() == [0.5] and not results.notes


def test_a_seed_in_two_places_is_refused():
    run_folder("one", "a", {0: [1]})
    run_folder("two", "a", {0: [1], 1: [2]})
    with pytest.raises(InputError, match="seed 0 of “a” on dog-run is in both one and two"):
        load("one", "two")


def test_a_folder_of_the_first_format_loads():
    results = load(Path(__file__).parent / "stored" / "format-1")
    assert results.runs[["method", "task", "seed"]].values.tolist() == [
        ["stored", "cartpole-swingup", seed] for seed in (0, 1)
    ]
    assert results.train["updates"].tolist() == [1, 1, 2, 2, 12, 12]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": None}, "it has no label"),
        ({"seeds": [5]}, "line 2: its config.json has no seed 0"),
        ({"settings": {"eval_every": 0}}, "eval_every is 0"),
        ({"format": 99}, "newer than this release"),
        ({"command": "something"}, "not beside the config.json of a run"),
    ],
)
def test_a_damaged_folder_is_refused(change, cause):
    run_folder("a", "a", {0: [1]})
    write("a/config.json", json.dumps(json.loads(Path("a/config.json").read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load("a")


def test_recorded_names_are_folders_in_the_package(tmp_path, monkeypatch):
    assert Path(stored.__file__).with_name("recorded") == stored.RECORDED_RUNS
    monkeypatch.setattr(stored, "RECORDED_RUNS", tmp_path / "shelf")
    run_folder("shelf/dog/ofn", "ofn", {0: [4]})
    write("shelf/dog/recording.json", '{"command": "python -m full.train", "commit": "abc"}')
    results = load("recorded:dog")
    assert results.eval["return"].tolist() == [4]
    assert results.runs["source"].tolist() == [str(Path("recorded:dog/ofn"))]
    for name in ("cat", "..", ""):
        with pytest.raises(InputError, match=r"is unknown; the recorded runs are: .*dog"):
            load(f"recorded:{name}")


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (sources, "MOST_FILE_BYTES", r"a\.csv holds .* the limit is"),
        (sources, "MOST_BYTES", "MB of logs, and the limit is"),
        (sources, "MOST_FOLDERS", "over 1 folders"),
        (collection, "MOST_RUNS", "2 runs, and at most 1"),
    ],
)
def test_limits(module, limit, cause, monkeypatch):
    write("x/a/a.csv", TIDY)
    run_folder("own", "b", {0: [1], 1: [1]})
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=cause):
        load("x")
    assert len(load("own").runs) == 2  # a sweep must be able to read all that it has trained


def test_a_note_gives_the_precisions_that_were_used_if_they_differ():
    run_folder("x/1", "a", {0: [1]})
    run_folder("x/2", "b", {0: [2]}, used=["bf16", "float32"])
    assert not load("x/1").notes
    assert load("x").notes[0].endswith("precisions: bf16 in x/2; float32 in x/1, x/2.")
