import ast

import pytest

from mvp import released

SOURCE = b'def f(x, y=0):\n    """Words."""\n    return f"{x[1:]:>{y}}", 1  # more words\n'


def test_the_list_is_that_of_this_code():
    assert released.released() == released.current_list(), "run: python -m mvp.released"


def test_comments_docstrings_and_layout_do_not_count():
    bare = b"\xef\xbb\xbfdef f(x,y=0): return (f'{x[1:]:>{y}}', 1)\r\n"
    assert released.source_hash(bare) == released.source_hash(SOURCE)


def test_the_hash_is_the_same_on_every_python():
    assert released.source_hash(SOURCE) == "93426358563638b8"


def test_the_field_that_python_3_15_adds_to_an_import_does_not_count():
    old, new = (ast.parse("import a").body[0] for _ in range(2))
    new._fields, new.is_lazy = ("names", "is_lazy"), 0
    assert released._as_lists(new) == released._as_lists(old)


@pytest.mark.parametrize(
    ("old", "new"), [("1:", ":1"), (", 1", ", 1.0"), (", 1", ", True"), ("=0", "=None"), (">", "<")]
)
def test_any_other_edit_counts(old, new):
    edited = SOURCE.replace(old.encode(), new.encode())
    assert released.source_hash(edited) != released.source_hash(SOURCE)


def test_an_edited_file_is_not_as_released_and_nor_is_its_package(monkeypatch):
    listed = released.current_list() | {"mvp/core/nets.py": "before the edit"}
    monkeypatch.setattr(released, "released", lambda: listed)
    modules = ("mvp.core.nets", "mvp.core", "mvp.absent", "mvp.core.optim", "full.algorithms.sac")
    assert [*map(released.is_as_released, modules)] == [False, False, False, True, True]
