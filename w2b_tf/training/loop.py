"""The one training loop, and what it shows in TensorBoard."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import logging
from tensorboard.plugins.hparams import api as hparams
from tqdm import tqdm

from data_pipeline.errors import InputError
from w2b_tf.models.weights import named_arrays
from w2b_tf.training.checkpoint import Checkpoint, Progress
from w2b_tf.training.distributed.preflight import STALE_FOLDER
from w2b_tf.training.distributed.workers import Workers
from w2b_tf.training.recipes import Runtime
from w2b_tf.training.stage import Measures, Stage
from w2b_tf.training.stage_runner import StageRunner
from w2b_tf.training.steps import StepFunctions
from w2b_tf.training.tracing import optimised_for

CHECKPOINT = "checkpoint.npz"
LOG_EVERY = 25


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


class Loop:
    """Trains a stage from its last checkpoint to its last step."""

    def __init__(
        self,
        stage: Stage,
        folder: Path,
        seed: int,
        runtime: Runtime,
        workers: Workers,
        earlier: StepFunctions | None = None,
    ) -> None:
        self._stage, self._folder, self._runtime, self._workers = stage, folder, runtime, workers
        self._runner = StageRunner(stage, runtime, workers.strategy, seed, earlier)
        self.steps = self._runner.steps
        self._checkpoint = Checkpoint(folder / CHECKPOINT, stage.model, self.steps.optimizers)
        self.progress = self._checkpoint.restore()
        _ = self._runner.showcase  # Fails now, not after the training, if nothing can validate.
        self._count = len(self._runner.training.examples)

    def run(self, name: str, settings: Mapping[str, Any]) -> Progress:
        schedule, progress, workers = self._stage.schedule, self.progress, self._workers
        total = schedule.total_steps(self._count)
        period = schedule.validation_period(self._count)
        found = f"step {progress.step} after {progress.seconds:.3f} s"
        workers.require_same({f"the checkpoint of {name}": found}, STALE_FOLDER)
        if progress.step:
            logging.info("%s: resuming from step %d of %d.", name, progress.step, total)
        bar = tqdm(
            desc=name,
            initial=progress.step,
            total=total,
            unit="step",
            smoothing=0.02,
            mininterval=0.2 if sys.stderr.isatty() else 10,
        )
        board = TensorBoardLog(self._folder, settings, writes=workers.leads)
        with closing(board), bar, optimised_for(total), _deferred_stop() as stopping:
            recent: list[dict[str, float]] = []
            drawn_at = progress.step
            saved_at = logged_at = stepped_at = time.monotonic()
            for batch in self._runner.training_batches(range(progress.step, total)):
                recent.append(self._step(name, batch))
                bar.update()
                validating = progress.step % period == 0 or progress.step == total
                if validating or len(recent) == LOG_EVERY:
                    figures = {key: float(np.mean([r[key] for r in recent])) for key in recent[0]}
                    seconds = time.monotonic() - logged_at
                    figures["examples_per_second"] = len(recent) * schedule.batch / seconds
                    board.figures("train", figures, progress.step)
                    if validating:
                        self._validate(name, board)
                        best = f"best {self._stage.selected_on} {progress.best_score:.4g}"
                        bar.set_postfix_str(best, refresh=False)
                        # A picture takes as long as many small steps.
                        is_due = progress.step == total or progress.step - drawn_at >= LOG_EVERY
                        if workers.leads and is_due:
                            drawn_at = progress.step
                            board.picture(self._stage.picture(self._runner.showcase), drawn_at)
                    recent, logged_at = [], time.monotonic()

                progress.seconds += time.monotonic() - stepped_at
                stepped_at = time.monotonic()
                # A signal may reach one worker alone. Only the leader's clock counts.
                stop = workers.anyone(stopping.is_set())
                due = stepped_at - saved_at >= self._runtime.checkpoint_s
                if workers.leads and (validating or due or stop):
                    self._checkpoint.save(progress)
                    saved_at = time.monotonic()
                if stop:
                    workers.exchange(None)  # A scheduler may end all workers once one has left.
                    raise KeyboardInterrupt
        return progress

    def _step(self, name: str, batch: Any) -> dict[str, float]:
        stage, step = self._stage, self.progress.step
        rates = [stage.schedule.rate_at(step, self._count, peak) for peak in stage.rates.values()]
        measures, norm = self._runner.train_step(batch, tf.constant(step), tf.constant(rates))
        figures = self._figures(_to_numpy(measures))
        figures |= {"gradient_norm": float(norm), "learning_rate": rates[0]}
        self._require_finite(name, figures)
        self.progress.step += 1
        return figures

    def _validate(self, name: str, board: TensorBoardLog) -> None:
        stage, progress, runner = self._stage, self.progress, self._runner
        batches = [_to_numpy(runner.validation_step(batch)) for batch in runner.validation_batches]
        measures = tf.nest.map_structure(
            lambda *parts: np.sum(parts, axis=0, dtype=float), *batches
        )
        figures = self._figures(measures) | stage.summarise(measures.sums)
        self._require_finite(name, figures)
        board.figures("validation", figures, progress.step)
        if figures[stage.selected_on] < progress.best_score:
            progress.best_step, progress.best_score = progress.step, figures[stage.selected_on]
            progress.best_figures = figures
            progress.best_weights = named_arrays(
                w for module in stage.rates for w in module.weights
            )

    def _figures(self, measures: Measures) -> dict[str, float]:
        losses, metrics = (
            {
                name: float(total / weight) if weight else 0.0
                for name, (total, weight) in means.items()
            }
            for means in (measures.losses, measures.metrics)
        )
        losses["total"] = sum(
            self._stage.loss_weights[name] * loss for name, loss in losses.items()
        )
        return {f"loss/{name}": loss for name, loss in losses.items()} | metrics

    def _require_finite(self, name: str, figures: dict[str, float]) -> None:
        for key, value in figures.items():
            if not math.isfinite(value):
                path = self._checkpoint.path
                kept = f"The last good checkpoint is kept: {path}. " if path.exists() else ""
                raise InputError(
                    f"{name}: {key} is {'NaN' if math.isnan(value) else 'infinite'} at step "
                    f"{self.progress.step}, so training stopped. {kept}"
                    f"Try a lower --set {name}.rate."
                )


def _to_numpy(measures: Measures) -> Measures:
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), measures)


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a flag, so that a checkpoint never holds half a step."""
    stopping = threading.Event()

    def note(*_: Any) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, note) for number in signals}
    try:
        yield stopping
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
