from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

from full.runs.checkpoints import Checkpoints, Damaged, read
from mvp.core.replay import Batch, Replay
from mvp.settings import InputError


def buffer(capacity=100, runs=1):
    number = torch.zeros(())
    return Replay(runs, capacity, Batch(number, number, number, number, number.bool()))


def add(replay, count, run=0):
    """Each transition holds its own number."""
    for _ in range(count):
        replay.add(np.array([run]), [replay.added[[run]]] * 6)


def save(checkpoints, replay):
    checkpoints.save({"added": replay.added.tolist(), "size": replay.size.tolist()}, replay)


def load(folder, capacity=100, runs=1):
    """Each run's transitions, by number."""
    replay = buffer(capacity, runs)
    state = Checkpoints(folder).load(replay)
    replay.added[:], replay.size[:] = state["added"], state["size"]
    return [replay[run][:].reward.tolist() for run in range(runs)]


def history(folder, counts, capacity=100):
    checkpoints, replay = Checkpoints(folder), buffer(capacity)
    for count in counts:
        add(replay, count)
        save(checkpoints, replay)
    return checkpoints, replay


def numbers(folder, kind):
    return [int(path.stem[-6:]) for path in sorted(folder.glob(f"{kind}-*.pt"))]


def test_nothing_saved(tmp_path):
    checkpoints = Checkpoints(tmp_path / "absent")
    assert not checkpoints.exist()
    assert checkpoints.load(buffer()) is None


def test_each_transition_is_written_once(tmp_path):
    checkpoints, replay = history(tmp_path, [50])
    first = (tmp_path / "replay-000001.pt").stat()
    for count in (0, 3):
        add(replay, count)
        save(checkpoints, replay)
    now = (tmp_path / "replay-000001.pt").stat()
    assert (now.st_ino, now.st_mtime_ns) == (first.st_ino, first.st_mtime_ns)
    assert (numbers(tmp_path, "state"), numbers(tmp_path, "replay")) == ([2, 3], [1, 3])
    (piece,) = read(tmp_path / "replay-000003.pt")["runs"]
    assert piece["obs"].tolist() == [50, 51, 52]
    assert piece["obs"].untyped_storage().nbytes() == 3 * 4  # no view of the whole buffer
    assert load(tmp_path) == [list(range(53))]


def test_pieces_go_once_the_ring_has_overwritten_them(tmp_path):
    history(tmp_path, [4] * 20, capacity=10)
    # The older of the two checkpoints holds transitions 66 to 75, and piece 17 holds 64 to 67.
    assert numbers(tmp_path, "replay") == [17, 18, 19, 20]
    assert load(tmp_path, capacity=10) == [list(range(70, 80))]


def test_a_piece_stays_while_any_run_needs_it(tmp_path):
    checkpoints, replay = Checkpoints(tmp_path), buffer(5, runs=2)
    add(replay, 2, run=1)
    for _ in range(4):
        add(replay, 7)
        save(checkpoints, replay)
    assert load(tmp_path, 5, runs=2) == [list(range(23, 28)), [0, 1]]


@pytest.mark.parametrize("kind", ["state", "replay"])
@pytest.mark.parametrize("harm", ["empty", "half", "zeros"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, capsys, kind, harm):
    history(tmp_path, [4] * 5, capacity=10)
    path = tmp_path / f"{kind}-000005.pt"
    data = path.read_bytes()
    path.write_bytes({"empty": b"", "half": data[: len(data) // 2], "zeros": bytes(999)}[harm])
    assert load(tmp_path, capacity=10) == [list(range(6, 16))]
    assert f"{path} is missing, truncated or damaged; resuming from" in capsys.readouterr().err


def test_with_no_whole_checkpoint_nothing_is_touched(tmp_path):
    history(tmp_path, [4, 4])
    (tmp_path / "replay-000001.pt").unlink()
    with pytest.raises(Damaged, match=r"replay-000001\.pt is missing.*no older checkpoint"):
        load(tmp_path)
    assert numbers(tmp_path, "state") == [1, 2]


@pytest.mark.slow
def test_no_spoiled_byte_is_misread(tmp_path):
    Checkpoints(tmp_path).save({"weights": torch.arange(1.0, 9)}, buffer())
    path = tmp_path / "state-000001.pt"
    data, refused = path.read_bytes(), 0
    for index, byte in enumerate(data):
        path.write_bytes(data[:index] + bytes([byte ^ 0xFF]) + data[index + 1 :])
        try:
            assert read(path)["state"]["weights"].tolist() == list(range(1, 9))
        except Damaged:
            refused += 1
    assert refused > 8 * 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 1, "state": Fraction(1, 2)}, "more than tensors and built-in types"),
        ({"format": 99}, "newer than this release"),
        (torch.zeros(1), "not written by Primacy Lab"),
    ],
)
def test_a_foreign_checkpoint_is_refused_not_skipped(tmp_path, content, message):
    history(tmp_path, [4, 4])
    torch.save(content, tmp_path / "state-000002.pt")
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_an_old_file_that_cannot_be_deleted_yet_goes_later(tmp_path, monkeypatch):
    checkpoints, replay = history(tmp_path, [4, 4])
    unlink = Path.unlink

    def as_on_windows(path, missing_ok=False):
        if path.suffix == ".pt":
            raise PermissionError(13, "in use")
        unlink(path, missing_ok)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", as_on_windows)
        save(checkpoints, replay)
    assert numbers(tmp_path, "state") == [1, 2, 3]
    save(checkpoints, replay)
    assert numbers(tmp_path, "state") == [3, 4]
