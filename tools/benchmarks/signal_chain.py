"""The signal chain's speed, memory, resolution and false alarms, on simulated samples.

Run it as `python -m tools.benchmarks.signal_chain`. It writes up to 1 GB to the temporary folder.
"""

import contextlib
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from data_pipeline.heatmaps.geometry import metres_to_column, metres_to_row
from data_pipeline.signal import cfar
from data_pipeline.signal.capture import open_capture
from data_pipeline.signal.echoes import render
from data_pipeline.signal.maps import Mapper
from data_pipeline.signal.points import Detector
from data_pipeline.signal.radar import BOARDS, Chirps, RawRadar
from data_pipeline.signal.spectra import RangeDoppler, Tapers
from data_pipeline.signal.writing import write_capture
from tools.benchmarks.common import extra_peak_mb, in_new_process, table

CASCADE = RawRadar()
ONE_CHIP = RawRadar(Chirps(transmitters=(0, 2, 1), receivers=(0, 1, 2, 3)), BOARDS["iwr1843"])
FRAMES = (8, 80)
REPEATS = 30


def room(radar: RawRadar) -> np.ndarray:
    rng = np.random.default_rng(0)
    places = rng.uniform((-1, 1, -1), (4, 7, 1), (100, 3))
    return render(radar, places, rng.normal(0, 0.5, (100, 3)), rng.uniform(1, 50, 100), 10, rng)


def speed_rows(folder: Path) -> list[list[str]]:
    capture = open_capture(folder)
    frame, chirps = capture.read(0), capture.radar.chirps
    corrections = np.ones((chirps.channels, chirps.samples), np.complex64)

    def row(name: str, chain: Mapper | Detector) -> list[str]:
        def work() -> None:
            chain(capture.layout.decode(frame, chirps, chain.channels))

        size = f"{sum(map(len, frame)) / 1e6:.1f}"
        return [f"{capture.radar.board.name}: {name}", size, *milliseconds(work)]

    return [
        row("Cartesian map", Mapper(capture.radar, corrections=corrections)),
        row("point cloud", Detector(capture.radar, corrections=corrections)),
    ]


def milliseconds(work: Callable[[], None]) -> list[str]:
    """The medians of wall-clock time and of processor time."""
    spans = []
    for _ in range(REPEATS):
        before = time.perf_counter(), time.process_time()
        work()
        spans.append(np.subtract((time.perf_counter(), time.process_time()), before))
    return [f"{1000 * span:.1f}" for span in np.median(spans, axis=0)]


def process_peak_mb(folder: Path) -> float:
    from w2b_tf.cli import main

    def work() -> None:
        if main.run(["process", str(folder), "--out", str(folder / "maps")]):
            raise RuntimeError("The benchmark's capture was refused.")

    with contextlib.redirect_stdout(None):
        return extra_peak_mb(work)


def valley_db(degrees: float, is_hann: bool) -> float:
    """How far the map falls between two equal reflectors 5 m straight ahead."""
    angles = np.radians([-degrees / 2, degrees / 2])
    directions = np.column_stack([np.sin(angles), np.cos(angles), [0, 0]])
    cube = render(CASCADE, 5 * directions, directions * [[0.9], [-0.5]], np.full(2, 100.0), 2.0)
    mapper = Mapper(CASCADE, tapers=Tapers(angle=is_hann))
    row = mapper(cube[mapper.channels])[int(metres_to_row(np.array(5.0)))]
    left, right = metres_to_column(5 * directions[:, 0], "horizontal").astype(int)
    return 20 * np.log10(min(row[left], row[right]) / row[left + 1 : right].min())


def false_alarm_rows(frames: int = 400) -> list[list[str]]:
    rng, rates, nothing = np.random.default_rng(0), (1e-3, 1e-4, 1e-5), np.zeros((0, 3))
    channels = ONE_CHIP.distinct_channels()
    spectra = RangeDoppler(ONE_CHIP, channels, Tapers())
    alarms, cells = np.zeros(len(rates), int), 0
    for _ in range(frames):
        cube = render(ONE_CHIP, nothing, nothing, np.zeros(0), 10, rng)[channels]
        power = (np.abs(spectra(cube)) ** 2).sum(axis=0)
        alarms += [cfar.detect(power, len(channels), rate)[0].sum() for rate in rates]
        cells += power.size
    return [
        [f"{rate:.0e}", f"{count / cells:.2e}", f"{count:,} in {cells:,}"]
        for rate, count in zip(rates, alarms, strict=True)
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, speeds, peaks = Path(scratch) / "capture", [], []
        for radar in (CASCADE, ONE_CHIP):
            write_capture(folder, radar, [room(radar)])
            speeds += speed_rows(folder)
            shutil.rmtree(folder)
        print(table(("From bytes in memory", "MB", "Wall ms", "Processor ms"), speeds), end="\n\n")
        for frames in FRAMES:
            write_capture(folder, CASCADE, itertools.repeat(room(CASCADE), frames))
            size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            peak = in_new_process(process_peak_mb, folder)
            peaks.append([str(frames), f"{size:,.0f}", f"{peak:.1f}"])
            shutil.rmtree(folder)
    print(table(("Frames", "Capture MB", "Extra peak MB of `w2b process`"), peaks), end="\n\n")
    valleys = [
        [f"{degrees}", "Hann" if is_hann else "none", f"{valley_db(degrees, is_hann):.1f}"]
        for degrees, is_hann in ((2, False), (4, True))
    ]
    print(table(("Degrees apart", "Angle window", "Valley dB"), valleys), end="\n\n")
    print(table(("Stated false-alarm rate", "Measured", "Cells"), false_alarm_rows()))


if __name__ == "__main__":
    main()
