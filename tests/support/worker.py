"""What each of two workers does for `test_workers.py`: `python -m tests.support.worker DATA DIR`.

One pair of processes plays every scene, as starting one takes many seconds.
"""

import json
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from tests.support import STAGES, TINY, TINY_STREAM
from tests.support.probe import probe
from w2b_tf.models.weights import named_arrays
from w2b_tf.training import run as runs
from w2b_tf.training.distributed.cluster import read_cluster
from w2b_tf.training.distributed.workers import Workers, join
from w2b_tf.training.loop import Loop
from w2b_tf.training.request import make_request
from w2b_tf.training.train import train

SETTINGS = {
    "small": [
        *TINY,
        "model.radar.layers=1",  # Without attention, no shown patch would reach the loss.
        *(f"model.{part}.dropout=0" for part in ("radar", "body", "translator")),
    ],
    "stream": [
        *TINY_STREAM,
        "simulated_minutes=0.2",
        "model.translator.width=96",  # Muon takes matrices from this width on.
        "model.radar.point_widths=4,8",  # Few ReLUs and maxima, for the reason below.
    ],
    # With more ReLUs, rounding flips one, and even one process would differ from itself by 1e-3.
    "mars_cnn": [
        *("model.side=4", "model.filters=4,4", "model.hidden=32"),
        *("model.dropout=0", "model.filter_dropout=0"),
    ],
}
RECIPE_STAGES = {"small": STAGES, "stream": (*STAGES, "calibration"), "mars_cnn": ("regression",)}
TEN_STEPS = ("steps=10", "batch=15", "validations=1")  # So the last weights are also the best.
# With dropout, augmentation and codebooks.
LONG = [*TINY, "body_tokenizer.steps=60", "body_tokenizer.batch=15", "runtime.checkpoint_s=0"]


RANDOM_DRAWS = tf.random.stateless_uniform


def fixed_draws(shape, seed, minval=0.0, maxval=1.0, dtype=tf.float32):
    """The same for every example. No setting turns off which points or patches are hidden."""
    if tf.executing_eagerly():  # Keras's first weights, which must not all have the same rows.
        return RANDOM_DRAWS(shape, seed, minval, maxval, dtype)
    rank = tf.convert_to_tensor(shape, tf.int32).shape[0]
    places = tf.range(shape[-1]) if rank > 1 else tf.zeros([], tf.int32)
    shares = tf.cast((places + 1) * 62 % 101, dtype) / 101
    return tf.broadcast_to(minval + (maxval - minval) * shares, shape)


def train_without_chance(data, folder, index=0, strategy=None):
    """Keeps this worker's first and last weights of each stage, and each step's figures."""
    step, kept = Loop._step, {}

    def watched(loop, name, batch):
        record = kept.setdefault((recipe, name), {})
        if not record:
            record |= {f"first/{k}": v for k, v in named_arrays(loop._stage.model.weights).items()}
        figures = step(loop, name, batch)
        for key, value in figures.items():
            record.setdefault(f"figure/{key}", []).append(value)
        if loop.progress.step == loop._stage.schedule.steps:
            last = {f"last/{k}": v for k, v in named_arrays(loop._stage.model.weights).items()}
            np.savez(folder / f"{recipe}-{name}-{index}.npz", **record, **last)
        return figures

    with (
        patch.object(tf.random, "stateless_uniform", fixed_draws),
        patch.object(Loop, "_step", watched),
    ):
        for recipe, stages in RECIPE_STAGES.items():
            settings = [*SETTINGS[recipe], *(f"{n}.{s}" for n in stages for s in TEN_STEPS)]
            train(make_request(folder / recipe, data, recipe=recipe, settings=settings), strategy)


def refusal(action, *arguments):
    try:
        action(*arguments)
    except (InputError, KeyboardInterrupt) as error:
        return str(error) or type(error).__name__
    return "not refused"


def play(data, folder, workers):
    def attempt(run, *settings, data=data):
        request = make_request(folder / run, data, settings=[*TINY, *settings])
        return refusal(train, request, workers.strategy)

    def stop_one(step):
        if step == 2 and not workers.leads:
            signal.raise_signal(signal.SIGTERM)

    own = workers.index
    report = {
        "probe": probe(workers, folder / "probe"),
        "stopped": refusal(probe, workers, folder / "stopped", stop_one),
        "checkpoint": refusal(probe, workers, folder / ("stopped", "elsewhere")[own]),
        "resumed": probe(workers, folder / "stopped"),
        "setting": attempt("refused", f"translator.steps={10 + own}"),
        "data": attempt("refused", data=(data, folder / "other-data")[own]),
        "batch": attempt("refused", "localization.batch=1"),
        "folder": attempt(("refused", "elsewhere")[own]),
    }
    with runs.locked(folder / ("refused", "spare")[own]):
        report["lock"] = attempt("refused")
    (folder / f"report-{own}.json").write_text(json.dumps(report))

    train(
        make_request(folder / "long", data, settings=LONG, stage="body_tokenizer"), workers.strategy
    )
    train_without_chance(data, folder, own, workers.strategy)


if __name__ == "__main__":
    play(*map(Path, sys.argv[1:]), Workers(join(read_cluster())))
