import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset
from data_pipeline.io.files import locked
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Pending
from data_pipeline.store.points import Store
from tests.support import contents, numbered_recording


@pytest.fixture
def captures(tmp_path):
    for i in range(1, 4):
        point_csv.write(tmp_path / f"captures/{i}.csv", numbered_recording("", [i, i + 1, i + 2]))
    return tmp_path / "captures"


def prepare(captures, name, workers=1, **options):
    dataset = read_dataset(captures, "capture", Options(**options))
    return write_store(dataset, captures.parent / name, "capture", workers)


def test_several_workers_write_the_same_bytes_as_one(captures, tmp_path):
    prepare(captures, "one")
    prepare(captures, "two", workers=2)
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
    assert Store(tmp_path / "two").index["number"].tolist() == [1, 2, 3, 2, 3, 4, 3, 4, 5]


@pytest.fixture
def stopped(captures, tmp_path):
    """A `prepare` that stopped at the damaged third file, which has since been mended."""
    whole = (captures / "3.csv").read_bytes()
    (captures / "3.csv").write_bytes(whole[:-12])
    with pytest.raises(InputError, match=r"3\.csv"):
        prepare(captures, "data")
    assert not (tmp_path / "data").exists()
    (captures / "3.csv").write_bytes(whole)
    return tmp_path / ".data.preparing"


def test_going_on_reads_only_what_is_missing(captures, stopped, tmp_path):
    prepare(captures, "fresh")
    before = (captures / "1.csv").stat()
    (captures / "1.csv").write_bytes(b"?" * before.st_size)  # Reading it again would fail.
    os.utime(captures / "1.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    prepare(captures, "data")
    assert contents(tmp_path / "data") == contents(tmp_path / "fresh")
    assert not stopped.exists()


@pytest.mark.parametrize("change", ["source", "fewer", "option", "shard"])
def test_going_on_notices_what_changed(captures, stopped, tmp_path, change):
    options = {"frame_rate": 5} if change == "option" else {}
    if change == "source":
        point_csv.write(captures / "1.csv", numbered_recording("", [8, 9]))
    elif change == "fewer":
        for name in ("1.csv", "2.csv"):
            (captures / name).unlink()
    elif change == "shard":
        (stopped / "frames-00000.tfrecord").write_bytes(b"")
    prepare(captures, "data", **options)
    prepare(captures, "fresh", **options)
    assert contents(tmp_path / "data") == contents(tmp_path / "fresh")


def test_one_writer_at_a_time(captures, stopped):
    with locked(stopped / "work", ""), pytest.raises(InputError, match="another `w2b prepare`"):
        prepare(captures, "data")


def test_losses_add_up_notes_merge_and_skipped_files_leave_no_gap(tmp_path):
    def lossy(name):
        return replace(numbered_recording(name, [1, 2]), losses={"bytes": 3}, notes=("Odd.",))

    skipped = Pending("none", partial(dict.get, {}, ""), ())
    manifest = write_store(Dataset([lossy("a"), skipped, lossy("b")]), tmp_path / "data", "test")
    assert (manifest.losses, manifest.notes) == ({"bytes": 6}, ("Odd.",))
    np.testing.assert_array_equal(Store(tmp_path / "data").frame(3).points, 2)
