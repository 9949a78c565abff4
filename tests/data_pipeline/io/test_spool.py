import gc
from pathlib import Path

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.io import spool

RNG = np.random.default_rng(0)
LENGTHS = RNG.integers(0, 12, 30)
ROWS = RNG.integers(0, 3, (LENGTHS.sum(), 2))
RUNS = np.split(ROWS, np.cumsum(LENGTHS)[:-1])


def open_files():
    return len(list(Path("/dev/fd").iterdir()))


@pytest.fixture
def long(monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_ROWS", 7)
    monkeypatch.setattr(spool, "HELD_BYTES", 300)
    array = spool.spooled(RUNS)
    assert isinstance(array, spool.LongArray)
    return array


@pytest.mark.parametrize(
    "key",
    [
        *(3, -1, np.s_[:], np.s_[5:40], np.s_[40:5], np.s_[-9:999], np.s_[::2], np.s_[:, 1]),
        *(RNG.integers(-len(ROWS), len(ROWS), 50), np.zeros(0, int)),
    ],
)
def test_it_is_indexed_as_an_array_is(long, key):
    np.testing.assert_array_equal(long[key], ROWS[key], strict=True)


def test_work_in_blocks_gives_what_numpy_does(long):
    same, first = np.testing.assert_array_equal, spool.column(long, 0)
    is_set = spool.mapped(lambda values: values > 0, first)
    assert spool.count(np.asarray, first) == np.count_nonzero(ROWS[:, 0])
    same(spool.steps(long), np.diff(ROWS, axis=0))
    same(spool.selected(long, is_set), ROWS[ROWS[:, 0] > 0])
    same(spool.sums(first, LENGTHS), [run[:, 0].sum() for run in RUNS])
    rises = [i for i in range(1, len(ROWS)) if ROWS[i, 0] > ROWS[i - 1, 0]]
    same(spool.run_starts(lambda steps: steps > 0, first), [0, *rises])
    chosen = RNG.permutation(len(RUNS))[:20]
    same(spool.gathered(long, LENGTHS, chosen), np.concatenate([RUNS[i] for i in chosen]))
    assert spool.first_false(np.arange(30) != 17) == 17


@pytest.mark.usefixtures("long")
def test_its_file_has_no_name_and_is_closed_with_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    gc.collect()
    before = open_files()
    array = spool.spooled(RUNS)
    assert (open_files(), list(tmp_path.iterdir())) == (before + 1, [])
    del array
    assert open_files() == before


@pytest.mark.usefixtures("long")
def test_a_folder_that_cannot_hold_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "gone"))
    with pytest.raises(InputError, match=r"gone: cannot hold .* Set TMPDIR"):
        spool.spooled(RUNS)


@pytest.mark.usefixtures("long")
def test_with_no_folder_to_write_in_it_stays_in_memory(tmp_path, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    monkeypatch.setattr(spool, "FOLDERS", (str(tmp_path / "gone"),))
    assert spool.spooled(RUNS).tolist() == ROWS.tolist()
