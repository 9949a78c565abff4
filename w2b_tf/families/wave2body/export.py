"""Wave2Body's graphs for an export, with its algebra folded."""

from functools import partial

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.families.pose.export import blanked, window_graphs
from w2b_tf.models.grouping import group
from w2b_tf.models.wave2body.folded import run_folded
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.serving.export.writer import Graphs, traced

# A batch is run in chunks whose widest activation has about this many values, to stay in cache.
CHUNK_VALUES = 1 << 21


def export_graphs(model: Wave2Body) -> Graphs:
    config = model.spec.input
    # LiteRT gets the network alone. `inference.runtimes` does the grouping.
    grouped = {
        "patches": [None, config.patches, config.patch_points, config.features],
        "centres": [None, config.patches, 3],
        "present": [None, config.patches],
        "statistics": [None, 19],
    }
    graphs = window_graphs(config, partial(_in_chunks, model))
    return graphs._replace(litert=[traced(partial(run_folded, model), grouped)])


def _in_chunks(model: Wave2Body, window: Batch) -> Batch:
    config, sizes = model.spec.input, model.spec.architecture
    size = max(1, CHUNK_VALUES // (config.patches * config.patch_points * sizes.radar.width))
    shapes = {
        "joints": [None, len(model.spec.data.skeleton.joints), 3],
        "codes": [None, sum(sizes.body.slots)],
        "valid": [None],
    }
    count = (tf.shape(window["points"])[0] + size - 1) // size

    def run_chunk(i: tf.Tensor, results: dict) -> tuple:
        part = {name: values[i * size : (i + 1) * size] for name, values in window.items()}
        chunk = group(model.spec, part)
        # Patches that are present come first, so those that no example has can be cut off.
        used = tf.reduce_max(tf.reduce_sum(tf.cast(chunk["present"], tf.int32), axis=1))
        for name in ("patches", "centres", "present"):
            chunk[name] = chunk[name][:, : tf.maximum(used, 1)]
        outputs = {**run_folded(model, chunk), "valid": chunk["valid"]}
        return i + 1, {name: array.write(i, outputs[name]) for name, array in results.items()}

    empty = {
        name: tf.TensorArray(dtype, count, element_shape=shapes[name], infer_shape=False)
        for name, dtype in (("joints", tf.float32), ("codes", tf.int32), ("valid", tf.bool))
    }
    _, results = tf.while_loop(lambda i, _: i < count, run_chunk, (0, empty), parallel_iterations=2)
    outputs = {k: tf.ensure_shape(array.concat(), shapes[k]) for k, array in results.items()}
    return blanked(outputs, outputs["valid"])
