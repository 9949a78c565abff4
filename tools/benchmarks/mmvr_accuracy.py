"""Trains the small heatmap models on simulated rooms, and scores them on rooms they have not seen.

w2b simulate --task heatmap --out DATA
python -m tools.benchmarks.mmvr_accuracy DATA RUNS [--ablations]

Finished runs in RUNS are scored again, not trained again.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from data_pipeline.records import Subset
from tools.benchmarks.common import in_new_process, table
from w2b_tf.training.request import make_request

SMALL = ("rfpose", "rfmask", "detr", "two_view_detr")
ABLATED = "two_view_detr"
VIEWS_AND_FRAMES = ((1, 4), (2, 4), (2, 12), (2, 18))
COLUMNS = {
    "box_ap": "Box AP",
    "box_ap50": "AP50",
    "box_ap75": "AP75",
    "person_iou": "Person IoU",
    "two_class_iou": "Two-class IoU",
    "keypoint_ap": "Keypoint AP",
    "keypoint_ap50": "AP50",
    "joint_ap": "Per-joint AP",
}


def measure(
    data: Path, folder: Path, recipe: str, settings: Sequence[str], subset: Subset
) -> list[str]:
    """Give it a process of its own: the time is all that the process has used, imports included."""
    from w2b_tf.evaluation.evaluate import evaluate
    from w2b_tf.training.train import train

    is_new, timing = not folder.exists(), folder.with_suffix(".minutes")
    run = train(make_request(folder, data, recipe=recipe, settings=settings))
    if is_new:
        timing.write_text(f"{time.process_time() / 60:.1f}")
    report = evaluate(run, subset)
    scores = ["-" if report.get(key) is None else f"{report[key]:.1f}" for key in COLUMNS]
    return [*scores, timing.read_text() if timing.exists() else "-"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--ablations", action="store_true", help="of views and frames")
    parser.add_argument("--subset", choices=("validation", "test"), default="test")
    flags = parser.parse_args()

    def row(folder: str, recipe: str, *settings: str) -> list[str]:
        job = flags.data, flags.runs / folder, recipe, settings, flags.subset
        return in_new_process(measure, *job)

    if flags.ablations:
        first, rows = ["Views", "Frames"], []
        for views, frames in VIEWS_AND_FRAMES:
            inputs = f"input.views={views}", f"input.frames={frames}"
            scores = row(f"views-{views}-frames-{frames}", ABLATED, *inputs)
            rows.append([str(views), str(frames), *scores])
    else:
        first, rows = ["Recipe"], [[f"`{name}`", *row(name, name)] for name in SMALL]
    print(table([*first, *COLUMNS.values(), "Training (CPU min)"], rows))


if __name__ == "__main__":
    main()
