"""One capture, saved with any clock, counter and order of rows, is still that capture."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest

import data_pipeline
from data_pipeline.errors import InputError

FRAMES = 300
# Ten seconds before midnight, and so before a full hour, a new month and a new year.
START = datetime(2029, 12, 31, 23, 59, 50)


def dated(spelling, cut=0):
    return lambda t: (START + timedelta(seconds=t)).strftime(spelling)[: -cut or None]


TIMES = {
    "seconds": ("Time", lambda t: f"{t:.1f}"),
    "unix": ("Timestamp", lambda t: f"{1.8e9 + t:.3f}"),
    "unix ms": ("Timestamp", lambda t: f"{1.8e12 + t * 1e3:.0f}"),
    "unix ns": ("Timestamp", lambda t: str(18 * 10**17 + round(t * 10) * 10**8)),
    "stated ms": ("Time (msec)", lambda t: f"{t * 1e3:.0f}"),
    "ms since boot": ("Time", lambda t: f"{52_000 + t * 1e3:.0f}"),
    "us since boot": ("Time", lambda t: f"{52e6 + t * 1e6:.0f}"),
    "excel days": ("Time", lambda t: f"{47483.99 + t / 86400:.11f}"),
    "excel": ("Time", dated("%M:%S.%f", 5)),
    "iso": ("Datetime", dated("%Y-%m-%dT%H:%M:%S.%f+01:00")),
    "of day": ("Time", dated("%H:%M:%S.%f", 3)),
    "colons": ("Time", dated("%H:%M:%S:%f", 3)),
    "american": ("Time", dated("%m/%d/%Y %I:%M:%S.%f %p")),
    "european": ("Time", dated("%d.%m.%Y %H:%M:%S.%f", 3)),
    "file name": ("Time", dated("%Y-%m-%d_%H-%M-%S.%f", 3)),
    "whole seconds": ("Time", dated("%Y/%m/%d %H:%M:%S")),
    "cycles": ("Time", lambda t: str((4 * 10**9 + round(t * 10) * 2 * 10**7) % 2**32)),
    "none": None,
}
COUNTERS = {
    "from 0": lambda n: n,
    "from 748": lambda n: n + 748,
    "8 bits": lambda n: (n + 200) % 2**8,
    "16 bits": lambda n: (n - 25) % 2**16,
    "16 bits, signed": lambda n: (n - 140) % 2**16 - 2**15,
    "32 bits": lambda n: (n - 200) % 2**32,
    "none": None,
}
ORDERS = ["as is", "reversed", "shuffled", "by x", "by doppler", "by number", "as text"]
ORDERS += ["pieces", "overlap"]


def ordered(how, frames, numbers, points, rng):
    rows = np.arange(len(frames))
    cut, back = rng.integers(20, FRAMES - 20), rng.integers(1, 10)
    return {
        "as is": rows,
        "reversed": rows[::-1],
        "shuffled": rng.permutation(rows),
        "by x": np.argsort(points[:, 0], kind="stable"),
        "by doppler": np.argsort(points[:, 3], kind="stable"),
        "by number": np.argsort(numbers, kind="stable"),
        "as text": np.argsort(numbers.astype(str), kind="stable"),
        "pieces": np.argsort((frames // 25 + 1).astype(str), kind="stable"),
        "overlap": np.r_[rows[frames < cut], rows[frames >= cut - back]],
    }[how]


def tells_the_order(time, counter, how):
    """Otherwise the file has lost what no reader could restore."""
    if counter == "none" and time in ("none", "whole seconds"):
        return False
    if time in ("none", "cycles") and counter in ("none", "8 bits"):  # They wrap, and go on.
        return how in ("as is", "overlap")
    return True


@pytest.fixture(params=["real", "made up"])
def capture(request):
    """Each point's frame, and the points."""
    if request.param == "made up":
        rng = np.random.default_rng(0)
        frames = np.repeat(np.arange(FRAMES), rng.integers(2, 7, FRAMES))
        points = rng.normal((0, 2, 0, 0), (0.2, 0.1, 0.5, 0.5), (len(frames), 4)).round(3)
        return frames, np.c_[points[:, :3], (points[:, 3] / 0.356).round() * 0.356]
    rows = np.loadtxt(request.getfixturevalue("mars_capture"), delimiter=",", skiprows=1)
    frames = np.r_[0, np.cumsum(np.diff(rows[:, 0]) != 0)]
    kept = (frames < FRAMES) & (np.arange(len(rows)) - np.searchsorted(frames, frames) < 5)
    return frames[kept], rows[kept, 2:6]


def check(path, frames, points, time, counter, how, options, rng):
    numbers = COUNTERS[counter](frames) if COUNTERS[counter] else frames
    columns = dict(zip(["X", "Y", "Z", "Doppler"], points.T.astype(str), strict=True))
    if COUNTERS[counter]:
        columns["Frame"] = numbers.astype(str)
    if TIMES[time]:
        name, spell = TIMES[time]
        columns[name] = np.array([spell(n / 10) for n in range(FRAMES)])[frames]
    table = np.column_stack(list(columns.values()))[ordered(how, frames, numbers, points, rng)]
    path.write_text("\n".join(map(",".join, [columns, *table.tolist()])))
    try:
        recording = data_pipeline.read(path, **options)
    except InputError as error:
        refusal = str(error)
        assert time in ("none", "cycles"), refusal
        assert re.match(rf"{re.escape(str(path))}.*--frame_rate", refusal)
        recording = data_pipeline.read(path, frame_rate=10)
    np.testing.assert_array_equal(recording.lengths, np.bincount(frames))
    np.testing.assert_allclose(recording.time_s, np.arange(FRAMES) / 10, atol=1e-3)
    assert recording.frame_rate == pytest.approx(10, rel=1e-3)
    got, clean = recording.points, points.astype(np.float32)
    np.testing.assert_array_equal(
        got[np.lexsort((*got.T, frames))], clean[np.lexsort((*clean.T, frames))]
    )


def test_any_clock_counter_and_order_give_the_clean_frames(capture, tmp_path):
    rng = np.random.default_rng(15)
    (tmp_path / "radar.cfg").write_text("frameCfg 0 2 32 0 100 1 0")
    flags = [{}, {}, {"frame_rate": 10}, {"cfg": tmp_path / "radar.cfg"}]
    for _ in range(60):
        form = [str(rng.choice(list(choices))) for choices in (TIMES, COUNTERS, ORDERS)]
        if tells_the_order(*form):
            options = flags[rng.integers(len(flags))]
            print(form, options)  # Shown if it fails.
            check(tmp_path / "capture.csv", *capture, *form, options, rng)
