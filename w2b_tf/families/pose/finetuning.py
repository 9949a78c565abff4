"""What fine-tuning has gained, on frames that it did not train on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from data_pipeline.records import Subset
from w2b_tf.evaluation.pose.analysis import Predictions
from w2b_tf.evaluation.pose.metrics import Errors
from w2b_tf.training.finetune.weights import load_starting_model
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run
from w2b_tf.viz.table_formats import aligned

_ROWS = {"before": "before", "shifted": "before, shifted", "after": "after"}


def before_and_after(
    run: Run, predict: Callable[..., Predictions], data: Any = None
) -> dict[str, Any]:
    """On the test frames of `data`, by default the run's own, or with none on its validation ones.

    `shifted` is the old model less its mean error on the training frames. That much of the gain
    is only a constant offset, such as one between two sensors.
    """
    data = data or run.open_data(with_extra=False)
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
    rows = [["", "absolute", "root-aligned", *["radius", "holds"] * ("radius" in report["after"])]]
    for key, name in _ROWS.items():
        row = report[key]
        rows.append([name, f"{row['mpjpe_mm']:.1f}", f"{row['root_aligned_mm']:.1f}"])
        if radius := row.get("radius"):
            rows[-1] += [f"{radius['mean_mm']:.0f}", f"{radius['coverage']:.0%}"]
    lines = [f"Error in mm on {frames}, which it did not train on:", *aligned(rows)]
    change = report["after"]["mpjpe_mm"] / report["before"]["mpjpe_mm"] - 1
    verdict = f"The error fell by {-change:.0%}."
    if change >= 0:
        verdict = f"The error ROSE by {change:.0%}: keep the model that you had."
    x, y, z = report["shift_mm"]
    shift = f"'Shifted' only adds a constant ({x}, {y}, {z}) mm to the old model's joints."
    if report["after"]["mpjpe_mm"] >= report["shifted"]["mpjpe_mm"]:
        shift += " On these frames, that alone does as well."
    return "\n".join([*lines, verdict, shift, *report["caveats"]])
