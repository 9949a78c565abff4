"""Runs an export with LiteRT, and no TensorFlow."""

from collections.abc import Callable

from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card, HeatmapCard
from w2b_tf.inference.export import SHIPPED, Export


def load(export: Export) -> Callable[[Arrays], Arrays]:
    if export.version.parent != SHIPPED:
        from w2b_tf.inference.runtimes.litert.screening import screen_saved_model

        screen_saved_model(export.version)
    if isinstance(export.card, HeatmapCard):
        from w2b_tf.inference.runtimes.litert.heatmaps import Heatmaps

        return Heatmaps(export.version)
    card = export.card_as(Card)
    if card.stream:
        from w2b_tf.inference.runtimes.litert.steps import StatefulSteps

        return StatefulSteps(export.version, card.stream)
    from w2b_tf.inference.runtimes.litert.windows import Windows

    return Windows(export.version, card)
