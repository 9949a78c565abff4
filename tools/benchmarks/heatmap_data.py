"""The scene simulator beside a real frame of MMVR and beside its own ADC path, and data's speed.

python -m tools.benchmarks.heatmap_data FOLDER   # of real MMVR frames; the first is used
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from data_pipeline.camera.depth import estimate_radar_boxes
from data_pipeline.formats import read_dataset
from data_pipeline.heatmaps import geometry
from data_pipeline.heatmaps.geometry import VIEWS
from data_pipeline.heatmaps.mmvr_files import KINDS, frame_path, read_recording
from data_pipeline.heatmaps.records import HeatmapFrame
from data_pipeline.loading.heatmap_windows import HeatmapWindows
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.signal.maps import Mapper
from data_pipeline.simulate.heatmaps import adc, rig
from data_pipeline.simulate.heatmaps.scenes import RoomScene, simulate_rooms
from data_pipeline.store.heatmaps import HeatmapStore
from tools.benchmarks.common import table

SCENES, ADC_SCENES, TIMED_FRAMES = 100, 5, 400
STRONG = 17.5  # In the logarithm: over three times the noise.


def against_real(real: HeatmapFrame, simulated: list[HeatmapFrame]) -> str:
    def figures(frames: list[HeatmapFrame], view: int) -> list[str]:
        logs = np.log([frame.maps[view] for frame in frames]).reshape(len(frames), -1)
        spread = np.median(np.nanpercentile(logs, [1, 50, 99, 100], axis=1), axis=1)
        on_people = []
        for _, maps, people in frames:
            for box in getattr(people, f"{VIEWS[view]}_boxes").clip(0).astype(int):
                if geometry.row_to_metres(box[1::2].mean()) < 3:
                    inside = np.log(maps[view, box[1] : box[3], box[0] : box[2]])
                    on_people.append((inside.mean(), inside.max()))
        deviation = [np.median(np.nanstd(logs, axis=1))]
        cells = spread, deviation, np.median(on_people, axis=0)
        return [" / ".join(f"{value:.2f}" for value in cell) for cell in cells]

    header = ["View", "Frames", "Percentiles 1 / 50 / 99 / 100", "Deviation", "Person: mean / most"]
    sources = {"Real, 1": [real], f"Simulated, {len(simulated)}": simulated}
    rows = [[v, name, *figures(f, i)] for i, v in enumerate(VIEWS) for name, f in sources.items()]
    return table(header, rows)


def against_adc(scenes: list[RoomScene]) -> str:
    rows = []
    for i, view in enumerate(VIEWS):
        mapper, rng, pairs = Mapper(rig.RADAR, view, adc.POSE), np.random.default_rng(0), []
        for scene in scenes:
            cube = adc.cube(rig.joined([scene.room.still, scene.moving.select(1)]), view, rng)
            pairs.append([adc.PROCESS_GAIN * mapper(cube[mapper.channels]), scene.maps(1)[i]])
        logs = np.log(pairs).swapaxes(0, 1)
        slow, fast = logs[:, np.isfinite(logs).all(axis=0)]
        strong = np.sqrt(np.mean((slow - fast)[fast > STRONG] ** 2))
        figures = np.corrcoef(slow, fast)[0, 1], np.mean(slow - fast), strong
        rows.append([view, *(f"{value:.2f}" for value in figures)])
    return table(["View", "Correlation", "Mean difference", "RMS difference, strong cells"], rows)


def estimated_depths(scenes: list[RoomScene]) -> str:
    errors = []
    for scene in scenes:
        people = scene.people(1)
        found = estimate_radar_boxes(people.boxes, np.stack([scene.maps(i)[0] for i in range(3)]))
        rows = (found[0] - people.horizontal_boxes)[:, 1::2].mean(axis=1)
        errors += abs(rows * geometry.ROW_M).tolist()
    row = [
        str(len(errors)),
        f"{np.median(errors):.2f}",
        f"{100 * np.mean(np.less(errors, 0.3)):.0f}",
    ]
    return table(
        ["Simulated people", "Median error of estimated depth, m", "Within 0.3 m, %"], [row]
    )


def speeds(real: Path, number: int, scratch: Path) -> str:
    def each(work: Callable[[], object]) -> str:
        start = time.process_time()
        work()
        return f"{1000 * (time.process_time() - start) / TIMED_FRAMES:.2f}"

    def load() -> None:
        for batch in np.array_split(np.arange(TIMED_FRAMES), TIMED_FRAMES // 32):
            windows.load(batch)

    copies = scratch / "d1s1/000"
    copies.mkdir(parents=True)
    for i, kind in ((i, kind) for i in range(TIMED_FRAMES) for kind in KINDS):
        os.symlink(frame_path(real.resolve(), number, kind), frame_path(copies, i, kind))
    rooms, dataset = simulate_rooms(TIMED_FRAMES), read_dataset(copies, "mmvr", Options())
    rows = [
        ["Simulate and write", each(lambda: write_store(rooms, scratch / "rooms", "simulated"))],
        ["Prepare real files", each(lambda: write_store(dataset, scratch / "real", "mmvr"))],
    ]
    windows = HeatmapWindows(HeatmapStore(scratch / "real"), "P1S1", "train", downsample=2)
    rows += [["Load a window from real files", each(load)], ["Load a cached window", each(load)]]
    return table(["Step", "CPU ms a frame"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.heatmap_data")
    parser.add_argument("folder", type=Path, help="of real MMVR frames")
    folder = parser.parse_args().folder
    real = next(iter(read_recording(folder)))
    scenes = [RoomScene((seed,), frames=3) for seed in range(SCENES)]
    frames = [HeatmapFrame(1, scene.maps(1), scene.people(1)) for scene in scenes]
    tables = against_real(real, frames), against_adc(scenes[:ADC_SCENES]), estimated_depths(scenes)
    with tempfile.TemporaryDirectory() as scratch:
        print(*tables, speeds(folder, real.number, Path(scratch)), sep="\n\n")


if __name__ == "__main__":
    main()
