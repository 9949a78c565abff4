"""The processes that train one run together. A lone process is the only worker.

Every worker must make the same calls here in the same order, as each call waits for them all.
"""

import json
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging

from data_pipeline.errors import InputError
from w2b_tf.training.distributed.cluster import Cluster

_LOST_WORKER = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


def join(cluster: Cluster) -> tf.distribute.Strategy:
    """Waits for every worker. Call it on the main thread, before TensorFlow's first op."""
    logging.info(
        "Worker %d of %d: waiting for all of %s. Their traffic is not encrypted or authenticated.",
        cluster.own,
        len(cluster.addresses),
        ", ".join(cluster.addresses),
    )
    # Python's handler would not run until the wait is over, and TensorFlow swallows SIGTERM.
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except tf.errors.OpError as error:
        raise InputError(
            f"TF_CONFIG: could not join as {cluster.addresses[cluster.own]} ({_cause(error)}). "
            "Check that this port is free, and that every worker runs with the same cluster and "
            "its own task.index."
        ) from error
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Workers:
    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        own_replicas = strategy.experimental_local_results(
            strategy.experimental_distribute_values_from_function(
                lambda context: context.replica_id_in_sync_group
            )
        )
        self.size = strategy.num_replicas_in_sync // len(own_replicas)
        self.index = own_replicas[0] // len(own_replicas)
        self.leads = self.index == 0  # Only the leader writes.

    def anyone(self, flag: bool) -> bool:
        if self.size == 1:
            return flag
        return bool(self.strategy.reduce("SUM", self._on_replicas(float(flag)), axis=None) > 0)

    def exchange(self, value: Any) -> list[Any]:
        """Every worker's value, in their order, by way of JSON."""
        if self.size == 1:
            return [value]
        line = json.dumps([self.index, value]).encode() + b"\n"
        gathered = self.strategy.gather(self._on_replicas(list(line)), axis=0)
        values = dict(map(json.loads, gathered.numpy().astype(np.uint8).tobytes().splitlines()))
        return [values[index] for index in range(self.size)]

    def _on_replicas(self, numbers: float | list[int]) -> Any:
        tensor = tf.constant(numbers, tf.float32)  # The one type that every collective takes.
        return self.strategy.experimental_distribute_values_from_function(lambda _: tensor)

    def require_same(self, values: Mapping[str, Any], remedy: str) -> None:
        first, *others = self.exchange(values)
        for index, other in enumerate(others, start=1):
            for name in first | other:
                if first.get(name) != other.get(name):
                    raise InputError(
                        f"The workers disagree on {name}: worker 0 has {first.get(name)}, and "
                        f"worker {index} has {other.get(name)}. {remedy}"
                    )

    def lead(self, action: Callable[..., object], *arguments: Any) -> None:
        """The leader acts while the others wait, and they stop with its message if it fails."""
        try:
            if self.leads:
                action(*arguments)
        except (InputError, OSError) as error:
            self.exchange(str(error))
            raise
        if fault := self.exchange(None)[0]:
            raise InputError(f"Worker 0 stopped: {fault}")

    @contextmanager
    def reporting_losses(self) -> Iterator[None]:
        """TensorFlow's heartbeats end every wait for a worker that has died or gone silent."""
        try:
            yield
        except _LOST_WORKER as error:
            if self.size == 1:
                raise
            raise InputError(
                f"Lost touch with another worker ({_cause(error)}). Start the same command on "
                "every worker, and it goes on from the last checkpoint."
            ) from error


def _cause(error: tf.errors.OpError) -> str:
    """Without the stack and the graph's nodes that TensorFlow puts round it."""
    return error.message.rpartition("aborted by: ")[2].strip().partition("\n")[0].rstrip(".")
