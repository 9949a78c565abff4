"""An estimator whose network runs on a server. The tracking and each person's state stay here."""

import time
from collections.abc import Sequence
from functools import partial

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.scene import View
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.client import Client, UnavailableError
from w2b_tf.inference.estimator import Estimator
from w2b_tf.inference.followers import Follower

LOOK_EVERY_S = 2.0
PATIENCE_S = 15.0  # For a server that was there, which may be restarting.


class ServedEstimator(Estimator):
    """Every request names its version, so a state only ever meets the model that made it."""

    def __init__(self, server: str, mounting: Mounting | None = None) -> None:
        self._usual_mounting = mounting
        self._client = Client(server)
        newest = self._client.versions()[0]
        self._use(newest, self._client.card(newest))
        self._look_at = time.monotonic() + LOOK_EVERY_S
        self._passed_over: set[int] = set()
        self.retries = 0  # Requests that failed, and were made again.
        self.reset()

    def _use(self, version: int, card: Card) -> None:
        self.version, self.card = version, card
        self.runtime = partial(self._client.predict, version, card.signature)

    def _follow(self, clouds: Clouds, times: Sequence[float], view: View) -> Arrays:
        give_up_at, attempt = time.monotonic() + PATIENCE_S, 0
        while True:
            try:
                if attempt or time.monotonic() >= self._look_at:
                    self._move_to_newest()
                return super()._follow(clouds, times, view)
            except UnavailableError:
                if time.monotonic() >= give_up_at:
                    raise
                time.sleep(min(0.05 * attempt, 0.5))
                attempt, self.retries = attempt + 1, self.retries + 1

    def _move_to_newest(self) -> None:
        """Takes the newest version that reads and writes what this stream began with."""
        for version in self._client.versions():
            card = self._client.card(version)
            if _interface(card) == _interface(self.card):
                break
            if version not in self._passed_over:
                self._passed_over.add(version)
                logging.warning("Version %d has other joints or inputs, so is not used.", version)
        else:
            raise InputError(
                f"{self._client.url}: now has only models with other joints or inputs than this "
                "stream began with. Start the command again."
            )
        if (version, card) != (self.version, self.card):
            logging.info("Now using version %d of %s.", version, self._client.url)
            self._use(version, card)
            self._follower = Follower(card, self.runtime, self._select)
        self._look_at = time.monotonic() + LOOK_EVERY_S


def _interface(card: Card) -> tuple:
    inputs = card.channels, card.optional_channels, card.intensity, card.tracked
    return *inputs, card.skeleton, card.has_state
