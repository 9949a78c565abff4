"""A stage that learns nothing of use, and reports what each replica was given."""

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.loading.examples import InMemory
from w2b_tf.training.loop import Loop
from w2b_tf.training.recipes import Runtime, Schedule
from w2b_tf.training.stage import Mean, Measures, Stage

EXAMPLES, BATCH, STEPS = 23, 7, 6  # Two replicas divide neither, nor the batch the examples.


class Probe(Stage):
    selected_on = "loss/total"

    def __init__(self):
        keras.utils.set_random_seed(0)
        self.dense, self.dropout = keras.layers.Dense(1, name="dense"), keras.layers.Dropout(0.5)
        self.model = keras.Sequential([keras.Input([64]), self.dropout, self.dense], name="probe")
        self.schedule = Schedule(steps=STEPS, batch=BATCH, validations=1)
        self.loss_weights, self.rates = {"square": 1.0}, {self.dense: 0.1}
        self.seen = {"train": [], "validation": []}

    def examples(self, subset):
        return InMemory({"number": np.arange(EXAMPLES)})

    def prepare(self, batch, seed, training):
        return batch | {"noise": tf.random.stateless_uniform(tf.shape(batch["weight"]), seed)}

    def measure(self, batch, training):
        kept = self.dropout(tf.ones([tf.shape(batch["weight"])[0], 64]), training=training)
        counts = tf.linalg.matvec(tf.one_hot(batch["number"], EXAMPLES), batch["weight"], True)
        own = {"counts": counts, "mask": kept[0], "noise": batch["noise"][:1]}
        context = tf.distribute.get_replica_context()
        row = tf.one_hot(context.replica_id_in_sync_group, context.num_replicas_in_sync)[:, None]
        loss = Mean.of(tf.square(self.dense(kept) - batch["noise"][:, None]), batch["weight"])
        return Measures({"square": loss}, {}, {name: row * value for name, value in own.items()})

    def summarise(self, sums):
        self.seen["validation"] = sums["counts"].tolist()
        return {}

    def picture(self, batch):
        return np.zeros((2, 2, 3), np.uint8)


def probe(workers, folder, before_step=lambda step: None):
    """What this worker saw of all replicas, each with its own row, and its last weights."""
    with workers.strategy.scope():
        stage = Probe()
    loop = Loop(stage, folder, 0, Runtime(), workers)
    train_step = loop._runner.train_step

    def watched(*arguments):
        before_step(loop.progress.step)
        measures, norm = train_step(*arguments)
        stage.seen["train"].append({k: v.numpy().tolist() for k, v in measures.sums.items()})
        return measures, norm

    loop._runner.train_step = watched
    loop.run("probe", {})
    return stage.seen | {"kernel": stage.dense.kernel.numpy().tolist()}


def assert_shared_out(seen):
    counts = np.array([step["counts"] for step in seen["train"]])
    assert counts.sum(axis=2).tolist() == [[4, 3]] * STEPS
    order = [np.random.default_rng([0, epoch]).permutation(EXAMPLES) for epoch in (0, 1)]
    batches = np.concatenate(order)[: STEPS * BATCH].reshape(STEPS, BATCH)
    np.testing.assert_array_equal(counts.sum(axis=1), np.eye(EXAMPLES)[batches].sum(axis=1))

    assert np.sum(seen["validation"], axis=0).tolist() == [1] * EXAMPLES
    assert np.sum(seen["validation"], axis=1).tolist() == [14, 9]

    for draw in ("mask", "noise"):
        assert len({tuple(row) for step in seen["train"] for row in step[draw]}) == 2 * STEPS
