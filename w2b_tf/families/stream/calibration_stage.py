"""Learns how much larger the errors are on a new person, and so how much to widen the radius.

The model's own radius fits the people whom it trained on, and so does any validation on them. So
this stage trains a short-lived twin on all training people but one, and measures it on that one.
Only the widening is kept.
"""

import functools
from dataclasses import replace

import numpy as np

from data_pipeline.loading.batching import ordered_batches
from data_pipeline.loading.examples import Examples, Source
from data_pipeline.records import Subset
from data_pipeline.windows import Arrays
from w2b_tf.families.stream.sequence_stages import COVERAGE, StreamLocalizationStage
from w2b_tf.models.weights import named_arrays
from w2b_tf.training.stage import Stage

_OUTSIDE_A_STEP = ("steps", "epochs", "validations", "simulated_share", "labelled_share")
_BATCHES_AT_ONCE = 8  # To fit the widening in a few eager calls, which cost less than a trace.


class CalibrationStage(StreamLocalizationStage):
    def examples(self, subset: Subset) -> Examples:
        people = self._people()
        if len(people) < 2:  # Nobody to spare, so the radius will hold only for this person.
            return super().examples(subset)
        (store, pieces), config = self.data.source("train"), self.model.spec.input
        held_out = subset != "train"
        source = Source(
            store, [p for p in pieces if (store.entry(p).subject == people[-1]) == held_out]
        )
        if held_out:
            return self.data.sequences(config, source, end_to_end=True)
        return self.data.training_sequences(config, source, self.schedule)

    def has_steps_of(self, earlier: Stage) -> bool:
        if type(earlier) is not StreamLocalizationStage or earlier.model is not self.model:
            return False
        own = {name: getattr(self.schedule, name) for name in _OUTSIDE_A_STEP}
        return replace(earlier.schedule, **own) == self.schedule

    def _people(self) -> list[str]:
        store, pieces = self.data.source("train")
        return sorted({store.entry(piece).subject for piece in pieces if piece.start < piece.stop})

    def kept_weights(self, best: Arrays) -> Arrays:
        # People scatter about a mean that n of them give only roughly, so a new one's squared
        # distance from it goes as 1 + 1/n. The twin had one person fewer than the model.
        n = len(self._people())
        return fit_widening(self, best, (1 + 1 / n) / (1 + 1 / (n - 1)) if n > 1 else 1.0)


def fit_widening(stage: StreamLocalizationStage, best: Arrays, share: float) -> Arrays:
    """The widening with which `best` would hold COVERAGE of the stage's validation joints, with
    its square scaled by `share`."""
    model = stage.model
    for weight in model.weights:
        if weight.path in best:
            weight.assign(best[weight.path])
    examples, shortfalls = stage.examples("validation"), []
    size = min(_BATCHES_AT_ONCE * stage.schedule.batch, len(examples))
    prepare = functools.partial(stage.prepare, training=False)
    for batch in ordered_batches(examples, size, prepare):
        predicted = stage.predict(batch)
        squares = np.square(predicted["joints"] - batch["joints"]).sum(axis=-1)
        shortfall = squares - np.square(predicted["own_radius"])
        shortfalls.append(np.ma.masked_where(batch["joint_weights"] == 0, shortfall))
    joints = np.ma.concatenate(shortfalls).reshape(-1, len(stage.data.skeleton.joints)).T
    needed = [np.quantile(j.compressed(), COVERAGE) if j.count() else 0.0 for j in joints]
    model.calibration.stranger.assign(np.sqrt(share * np.maximum(needed, 0)))
    return named_arrays(model.calibration.weights)
