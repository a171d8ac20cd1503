import pytest

import run


def test_site_installs_its_extra_and_passes_on_its_flags(monkeypatch):
    calls = []
    monkeypatch.setattr(run, "install", calls.append)
    monkeypatch.setattr(run, "call", calls.append)
    run.main(["site", "--out", "pages"])
    assert calls == ["site", [run.PYTHON, "-m", "lessons.instructor.site", "--out", "pages"]]


def test_in_a_handout_site_says_where_the_pages_are(monkeypatch, tmp_path):
    monkeypatch.setattr(run, "ROOT", tmp_path)
    with pytest.raises(SystemExit, match=r"A handout has it in .*site"):
        run.main(["site"])
