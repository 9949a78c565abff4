"""Overfits each heatmap model to one real frame of MMVR: a check that every part can learn.

python -m tools.benchmarks.mmvr_overfit FRAME_FOLDER [RECIPE ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from data_pipeline.formats import read_dataset
from data_pipeline.heatmaps.geometry import box_iou
from data_pipeline.heatmaps.records import CONFIDENT, JOINT_CUT_OFF, People
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.records import OVERFIT
from data_pipeline.store.heatmaps import HeatmapStore
from tools.benchmarks.common import table
from tools.benchmarks.mmvr_accuracy import SMALL
from w2b_tf.evaluation.detection.metrics import SIGMAS
from w2b_tf.families.heatmap.presets import PRESETS
from w2b_tf.families.heatmap.scoring import predict
from w2b_tf.training.loading import load_model
from w2b_tf.training.request import make_request
from w2b_tf.training.train import train

SETTINGS = ("batch=1", "validations=1", "gain=0", "warmup=0.1", "final_rate=1e-6")


def scores(true: People, found: People) -> list[str]:
    """Of the best person found."""
    assert true.masks is not None
    assert true.keypoints is not None
    box = mask = oks = "-"
    if found.masks is not None:
        box = f"{box_iou(true.boxes[0], found.boxes[0]):.3f}"
        shared, either = true.masks[0] & found.masks[0], true.masks[0] | found.masks[0]
        mask = f"{shared.sum() / either.sum():.3f}"
    if found.keypoints is not None:
        squares = np.square(found.keypoints[0, :, :2] - true.keypoints[0, :, :2]).sum(axis=1)
        similarity = np.exp(-squares / (2 * true.masks[0].sum() * (2 * SIGMAS) ** 2))
        oks = f"{similarity[true.keypoints[0, :, 2] > JOINT_CUT_OFF].mean():.3f}"
    return [str((found.scores > CONFIDENT).sum()), box, mask, oks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frame", type=Path, help="a folder with one frame of one person")
    parser.add_argument("recipes", nargs="*", default=SMALL, metavar="RECIPE")
    parser.add_argument("--steps", type=int, default=300, help="of each stage")
    flags, rows = parser.parse_args(), []

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        write_store(read_dataset(flags.frame, "mmvr", Options()), data, "mmvr")
        for name in flags.recipes:
            each = (*SETTINGS, f"steps={flags.steps}")
            settings = [f"{stage}.{s}" for stage in PRESETS[name].stages() for s in each]
            run = train(make_request(Path(folder, name), data, recipe=name, settings=settings))
            [(_, true, found)] = predict(load_model(run), HeatmapStore(data), OVERFIT, "train")
            rows.append([f"`{name}`", *(scores(true, found) if len(found) else ["0", *"-" * 3])])
    print(table(["Recipe", "People found", "Box IoU", "Person IoU", "OKS"], rows))


if __name__ == "__main__":
    main()
