"""What a stage shows in TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams


class TensorBoardLog:
    def __init__(self, folder: Path, settings: Mapping[str, Any], writes: bool = True) -> None:
        summary = tf.summary
        self._writer = (
            summary.create_file_writer(str(folder)) if writes else summary.create_noop_writer()
        )
        plain = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
        with self._writer.as_default():
            hparams.hparams(plain, trial_id=folder.name)

    def figures(self, group: str, figures: Mapping[str, float], step: int) -> None:
        with self._writer.as_default(step):
            for name, value in figures.items():
                tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()

    def picture(self, image: np.ndarray, step: int) -> None:
        with self._writer.as_default(step):
            tf.summary.image("validation/predictions", image[None])

    def close(self) -> None:
        self._writer.close()
