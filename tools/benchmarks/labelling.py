"""How far `w2b label` is from triangulated joints. The simulated phone has these errors.

python -m tools.benchmarks.labelling CAMERA

CAMERA has one_person.mp4, two_people.mp4, one_person.trc and Calib.qca.txt, from Pose2Sim's
demonstration, and pose_landmarker_full.task.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

from data_pipeline.camera.footage import open_footage
from data_pipeline.camera.labelling import label
from data_pipeline.camera.landmarker import pose_landmarker
from data_pipeline.options import Options
from tests.support.phone import ABOVE
from tests.support.triangulated import SHARED, errors_mm, procrustes_mm
from tools.benchmarks.common import table

AXES = ("picture: across", "down", "pose: across", "down", "away")


def noise(errors: np.ndarray) -> str:
    means, deviations = errors.mean(axis=0), errors.std(axis=0)
    rows = [
        [name, *(f"{mean:z.0f} ± {sd:.0f}" for mean, sd in zip(*own, strict=True))]
        for name, *own in zip(SHARED, means, deviations, strict=True)
    ]
    unit = (errors - means) / deviations
    below, above = (
        unit[:, [SHARED.index(f"{side}_{name}") for name in names for side in ("left", "right")]]
        for names in (ABOVE, ABOVE.values())
    )
    products = {
        "correlation after 1/60 s": unit[1:] * unit[:-1],
        "correlation after 0.1 s": unit[6:] * unit[:-6],
        "correlation along a limb": below * above,
    }
    rows += [[name, *(f"{v:.2f}" for v in own.mean((0, 1)))] for name, own in products.items()]
    return table(("Error (mm)", *AXES), rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.labelling")
    parser.add_argument("camera", type=Path)
    folder, found = parser.parse_args().camera, []
    rows: list[list[str]] = []
    for video in (folder / "one_person.mp4", folder / "two_people.mp4"):
        with pose_landmarker(folder / "pose_landmarker_full.task", 4) as detect:
            start = time.process_time()
            found.append(labels := label(video, open_footage(video), detect, "", Options()))
            cpu_ms = 1000 * (time.process_time() - start) / len(labels["images"])
        counts = Counter(annotation["track_id"] for annotation in labels["annotations"])
        error = "" if rows else f"{procrustes_mm(labels, folder):.0f}"
        rows.append([video.name, ", ".join(map(str, counts.values())), error, f"{cpu_ms:.0f}"])
    print(
        table(("Video", "frames of each id", "PA-MPJPE (mm)", "CPU ms a frame"), rows), end="\n\n"
    )
    print(noise(errors_mm(found[0], folder)))


if __name__ == "__main__":
    main()
