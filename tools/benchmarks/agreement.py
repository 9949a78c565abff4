"""How closely each runtime gives the Keras model's joints, on a run's test windows."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.loading.examples import in_chunks
from data_pipeline.store.points import Store
from tools.benchmarks.common import table
from w2b_tf.families.pose.data import PoseData
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import RUNTIMES, load_runtime
from w2b_tf.models.grouping import group
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.serving.export import export
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run


def measure(run: Run) -> str:
    model = load_model(run)
    assert isinstance(model, Wave2Body), "give a run of recipe small"
    data = PoseData(Store(run.data_folder()), run.plan.split)
    windows = data.windows(model.spec.input, "test")
    reference = tf.function(lambda batch: model(group(model.spec, batch)), reduce_retracing=True)
    gaps: dict[str, list[float]] = {name: [] for name in RUNTIMES}
    flipped: dict[str, list[bool]] = {name: [] for name in RUNTIMES}
    with tempfile.TemporaryDirectory() as folder:
        version = export(run, Path(folder))
        runtimes = {name: load_runtime(name, Export.read(version)) for name in RUNTIMES}
        for batch in in_chunks(windows, 256):
            batch = {name: batch[name] for name in ("points", "lengths", "time_s")}
            expected = {name: values.numpy() for name, values in reference(batch).items()}
            for name, runtime in runtimes.items():
                found = runtime(batch)
                valid = found["valid"]
                distances = np.linalg.norm(found["joints"] - expected["joints"], axis=-1)
                gaps[name].extend(1000 * distances.max(axis=1)[valid])
                flipped[name].extend((found["codes"] != expected["ids"]).any(axis=1)[valid])

    rows = []
    for name in RUNTIMES:
        gap, flips = np.array(gaps[name]), np.array(flipped[name])
        worst = f"{gap[flips].max():.1f}" if flips.any() else "none"
        rows.append(
            [f"`{name}`", f"{len(gap):,}", f"{gap[~flips].max():.4f}", str(flips.sum()), worst]
        )
    header = ["Runtime", "Windows", "Largest gap, same codes (mm)", "Windows with a flipped code"]
    return table([*header, "Largest gap there (mm)"], rows)
