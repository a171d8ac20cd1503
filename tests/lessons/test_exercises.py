import ast

import pytest

from lessons.__main__ import main
from lessons.checking import examine
from lessons.course import EXERCISES
from tests.lessons.answers import BORROWED, DIFFERENT, HEADER, WRONG, solution

INSTRUCTOR_SEEDS = (0, 1, 20_240_807)


@pytest.fixture
def judge(tmp_path):
    def verdict(name, source, seed=0):
        path = tmp_path / EXERCISES[name].file
        path.write_text(source, encoding="utf-8")
        return examine(EXERCISES[name], path, seed)

    return verdict


@pytest.mark.parametrize("name", EXERCISES)
@pytest.mark.slow
def test_right_answers_pass_under_any_instructors_seed(name, judge):
    for source in (solution(name), HEADER + DIFFERENT[name]):
        for seed in INSTRUCTOR_SEEDS:
            passed, total, messages = judge(name, source, seed)
            assert (passed, messages) == (total, [])
    assert total > judge(name, solution(name), None).total > 0  # there are both kinds of check


@pytest.mark.parametrize("name", EXERCISES)
def test_a_blank_or_an_empty_function_passes_nothing(name, judge):
    for source in (EXERCISES[name].blank.read_text(encoding="ascii"), f"def {name}(*_): pass"):
        assert judge(name, source).passed == 0


@pytest.mark.parametrize("name", EXERCISES)
def test_wrong_answers_lose_marks_and_are_told_why(name, judge):
    assert len(WRONG[name]) >= 2
    for right, wrong, hint in WRONG[name]:
        assert right in solution(name)
        passed, total, messages = judge(name, solution(name).replace(right, wrong))
        assert passed < total, wrong
        assert hint in " ".join(messages), wrong


@pytest.mark.parametrize("name", BORROWED)
def test_a_librarys_own_version_earns_nothing(name, judge):
    passed, _, messages = judge(name, BORROWED[name])
    assert passed == 0
    assert "which is the exercise" in messages[0]


def test_an_import_inside_an_answer_is_not_borrowing(judge, tmp_path):
    (tmp_path / "my_tools.py").write_text("import numpy, mvp.lab.stats as s\ns.iqm(numpy.ones(4))")
    source = solution("iqm").replace("    ordered =", "    import my_tools\n    ordered =")
    assert judge("iqm", source).messages == []


@pytest.mark.parametrize("name", EXERCISES)
def test_a_blank_has_its_solutions_signature(name):
    def signature(source):
        (function,) = [node for node in ast.parse(source).body if getattr(node, "name", "") == name]
        return ast.unparse(function.args), ast.unparse(function.returns)

    assert signature(EXERCISES[name].blank.read_text()) == signature(solution(name))


def test_the_instructors_seed_changes_the_hidden_inputs_and_no_message_shows_them(judge, tmp_path):
    log = tmp_path / "seen"
    spy = f"def q_bound(*given):\n    print(given, file=open({str(log)!r}, 'w'))\n    return 12345"
    seen = []
    for seed in (1, 2, 1):
        *_, hidden = judge("q_bound", spy, seed).messages
        assert "fixed point" in hidden
        assert "12345" not in hidden
        seen.append(log.read_text())
    assert seen[0] == seen[2] != seen[1]


def test_check_hands_out_blanks_and_never_overwrites_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="1"):
        main(["check", "2"])
    assert "Not written yet" in capsys.readouterr().out
    paths = {
        name: tmp_path / "exercises" / f"ex02_{name}.py" for name in ("td_target", "soft_value")
    }
    for name, path in paths.items():
        path.write_text(solution(name))
    main(["check", "2"])
    assert "2 of 2 checks passed" in capsys.readouterr().out
    assert all(path.read_text() == solution(name) for name, path in paths.items())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check 11", "1 to 10"),
        ("run 0", "1 to 10"),
        ("run 1 --size huge", "--size must be"),
        ("run 1 --seeds -1", "--seeds must be"),
        ("run 1 --size recorded --seeds 3", "its own seeds"),
        ("grade nowhere --out marks.json", "there is no nowhere"),
        ("grade . --out marks.txt", "FILE.json"),
        ("grade . --out marks.csv", "holds no submission"),
        ("grade . --out marks.json --seed -1", "--seed"),
        ("release here --lessons 12", "1 to 10"),
    ],
)
def test_bad_input_is_refused_before_any_work(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert message in capsys.readouterr().err
    assert not [*tmp_path.iterdir()]
