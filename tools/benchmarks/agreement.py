"""How closely each runtime gives the Keras model's joints, and what int8 costs in accuracy.

python -m tools.benchmarks.agreement RUN [--subset validation]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.loading.examples import in_chunks
from data_pipeline.records import Subset
from data_pipeline.store.points import Store
from tools.benchmarks.common import table
from w2b_tf.families.pose.data import PoseData
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import load_runtime
from w2b_tf.models.grouping import group
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.serving.export import export
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run


def measure(run: Run, subset: Subset = "test") -> str:
    model = load_model(run)
    assert isinstance(model, Wave2Body), "give a run of recipe small"
    data = PoseData(Store(run.data_folder()), run.plan.split)
    reference = tf.function(lambda batch: model(group(model.spec, batch)), reduce_retracing=True)
    with tempfile.TemporaryDirectory() as folder:
        plain, quantized = (Export.read(export(run, folder, int8=int8)) for int8 in (False, True))
        runtimes = {
            "`saved_model`": load_runtime("saved_model", plain),
            "`litert`": load_runtime("litert", plain),
            "`litert`, int8": load_runtime("litert", quantized),
        }
        # By runtime, for each window: the error, the largest gap, and whether a code flipped.
        figures: dict[str, list[np.ndarray]] = {name: [] for name in runtimes}
        for batch in in_chunks(data.windows(model.spec.input, subset), 256):
            inputs = {name: batch[name] for name in ("points", "lengths", "time_s")}
            expected = {name: values.numpy() for name, values in reference(inputs).items()}
            for name, runtime in runtimes.items():
                found = runtime(inputs)
                errors, gaps = (
                    1000 * np.linalg.norm(found["joints"] - other["joints"], axis=-1)
                    for other in (batch, expected)
                )
                error = np.mean(errors, axis=1, where=batch["joint_valid"] > 0)
                flipped = (found["codes"] != expected["ids"]).any(axis=1)
                figures[name].append(np.array([error, gaps.max(1), flipped])[:, found["valid"]])

    rows = []
    for name, parts in figures.items():
        error, gap, flipped = np.hstack(parts)
        flips = flipped > 0
        worst = f"{gap[flips].max():.1f}" if flips.any() else "none"
        same = f"{gap[~flips].max():.4f}"
        rows.append([name, f"{len(gap):,}", f"{error.mean():.2f}", same, f"{flips.sum():,}", worst])
    header = ["Runtime", "Windows", "MPJPE (mm)", "Largest gap, same codes (mm)"]
    return table([*header, "Windows with a flipped code", "Largest gap there (mm)"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.agreement")
    parser.add_argument("run", type=Path, help="a finished run of Wave2Body")
    parser.add_argument("--subset", choices=("validation", "test"), default="test")
    flags = parser.parse_args()
    print(measure(Run(flags.run), flags.subset))
