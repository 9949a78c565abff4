"""What fine-tuning has gained, on frames that it did not train on."""

from typing import Any

import numpy as np

from data_pipeline.records import Subset
from data_pipeline.store.points import Store
from w2b_tf.evaluation.pose.metrics import Errors
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.scoring import Predictions, predict
from w2b_tf.training.finetune.weights import load_starting_model
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model

_ROWS = {"before": "before", "shifted": "before, shifted", "after": "after"}


def before_and_after(run: Run, data: PoseData | None = None) -> dict[str, Any]:
    """On the test frames of `data`, by default the run's own, or with none on its validation ones.

    `shifted` is the old model less its mean error on the training frames. That much of the gain
    is only a constant offset, such as one between two sensors.
    """
    data = data or PoseData(Store(run.data_folder()), run.plan.split)
    store = data.store
    tested = store.known(store.all_positions(data.source("test").pieces)).any()
    subset: Subset = "test" if tested else "validation"
    start = load_starting_model(run)
    before, seen = predict(start, data, subset), predict(start, data, "train")
    true, valid = store.labels(seen.positions)
    shift = (true - seen.joints)[valid].mean(axis=0)
    true, valid = store.labels(before.positions)

    def scores(predicted: Predictions) -> dict[str, Any]:
        errors = Errors.between(predicted.joints, true, valid)
        radius = predicted.radius
        return errors.overall() | (
            {} if radius is None else {"radius": errors.against(1000 * radius)}
        )

    return {
        "simulated": store.manifest.simulated,
        "subset": subset,
        "frames": len(true),
        "caveats": [*run.plan.warnings, *store.manifest.caveats],
        "shift_mm": np.round(1000 * shift).astype(int).tolist(),
        "before": scores(before),
        "shifted": scores(before._replace(joints=before.joints + shift)),
        "after": scores(predict(load_model(run), data, subset)),
    }


def format_gain(report: dict[str, Any]) -> str:
    frames = f"{report['frames']:,} {'simulated ' * report['simulated']}{report['subset']} frames"
    has_radius = "radius" in report["after"]
    lines = [
        f"Error in mm on {frames}, which it did not train on:",
        f"{'':16}{'absolute':>10}{'root-aligned':>14}" + f"{'radius':>8}{'holds':>7}" * has_radius,
    ]
    for key, name in _ROWS.items():
        row = report[key]
        lines.append(f"{name:16}{row['mpjpe_mm']:10.1f}{row['root_aligned_mm']:14.1f}")
        if has_radius:
            lines[-1] += f"{row['radius']['mean_mm']:8.0f}{row['radius']['coverage']:7.0%}"
    change = report["after"]["mpjpe_mm"] / report["before"]["mpjpe_mm"] - 1
    verdict = f"The error fell by {-change:.0%}."
    if change >= 0:
        verdict = f"The error ROSE by {change:.0%}: keep the model that you had."
    x, y, z = report["shift_mm"]
    shift = f"'Shifted' only adds a constant ({x}, {y}, {z}) mm to the old model's joints."
    if report["after"]["mpjpe_mm"] >= report["shifted"]["mpjpe_mm"]:
        shift += " On these frames, that alone does as well."
    return "\n".join([*lines, verdict, shift, *report["caveats"]])
