"""Human pose from millimetre-wave radar.

Each function takes a path as a `str` too, and raises `data_pipeline.errors.InputError`, with a
message that names a remedy, for input that it cannot use.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from data_pipeline.io.files import StrPath
    from data_pipeline.records import Frame, Subset
    from w2b_tf.inference.estimator import Estimator
    from w2b_tf.inference.followers import Person
    from w2b_tf.training.run import Run

__all__ = ["connect", "dataset", "evaluate", "export", "live", "load", "load_model", "train"]


def load(
    path: StrPath | None = None,
    runtime: str = "saved_model",
    *,
    height: float | None = None,
    tilt: float | None = None,
) -> Any:
    """Loads an export: its newest version, or the version folder given; by default the shipped.

    It gives an `Estimator`, or for heatmaps a `HeatmapEstimator`. `runtime` is `saved_model` or
    `litert`. `height` is the radar's above the floor in metres, and `tilt` how many degrees it
    points down. They outrank what a capture says.
    """
    from data_pipeline.options import Options
    from w2b_tf.families.tasks import TASKS
    from w2b_tf.inference.export import Export

    found, mounting = Export.read(path), Options(height=height, tilt=tilt).mounting()
    if runtime == "saved_model":
        _import_tensorflow()
    return TASKS[found.card.task].estimator(found, runtime, mounting)


def connect(server: str, *, height: float | None = None, tilt: float | None = None) -> Estimator:
    """Like `load`, but the network runs at the REST address of `w2b serve` or TF Serving."""
    from data_pipeline.options import Options
    from w2b_tf.inference.served import ServedEstimator

    return ServedEstimator(server, Options(height=height, tilt=tilt).mounting())


def live(
    capture: StrPath | None = None,
    *,
    estimator: Estimator | None = None,
    seconds: float = math.inf,
    speed: float = 1.0,
    every_frame: bool = False,
    record: StrPath | None = None,
    **options: Any,
) -> Iterator[tuple[Frame, list[Person]]]:
    """Each frame, and the people in it, from the board on USB or from a capture in real time.

    `estimator` is by default the shipped model. `options` are the other flags of `w2b live`, such
    as `height`, `tilt`, `cfg`, `command_port` and `data_port`. Frames are dropped if the loop is
    too slow, unless `every_frame`. Leaving the loop stops the board.
    """
    from data_pipeline.boards.board import Choice, connected
    from data_pipeline.formats import read_and_describe
    from data_pipeline.options import Options
    from w2b_tf.inference.live import LiveSource, follow

    choice = Choice(**{name: options.pop(name) for name in vars(Choice()) if name in options})
    if capture is not None and (record or choice != Choice()):
        raise ValueError("record, board and the ports are only for a board, not for a capture")
    with ExitStack() as stack:
        if capture is None:
            out = None if record is None else Path(record)
            board = stack.enter_context(connected(choice, Options(**options), out, False))
            source = LiveSource.of_board(board, seconds)
        else:
            recording = read_and_describe(Path(capture), Options(**options))
            source = LiveSource.replay(recording, speed, seconds)
        yield from follow(estimator or load(), source, every_frame or speed == math.inf)


def train(
    data: StrPath | None = None,
    recipe: str | None = None,
    *,
    run: StrPath | None = None,
    settings: Mapping[str, Any] | Sequence[str] = (),
    **options: Any,
) -> Run:
    """Trains the stages that the run still lacks, and gives the run. With no data, it simulates.

    `settings` are those of `--set`, as in `{"max_steps": 10}`. `options` are the other flags of
    `w2b train`: `split`, `seed`, `stage`, `poses` and the like, and `start_from` for `--from`.
    """
    from w2b_tf.training.recipes import as_typed
    from w2b_tf.training.request import make_request

    if isinstance(settings, Mapping):
        settings = [f"{key}={as_typed(value)}" for key, value in settings.items()]
    request = make_request(run, data, recipe=recipe, settings=settings, **options)
    _import_tensorflow()
    from w2b_tf.training.train import train

    return train(request)


def evaluate(
    run: Run | StrPath, subset: Subset = "test", data: StrPath | None = None
) -> dict[str, Any]:
    """What `w2b evaluate --json` prints. `data` is where the run's data is, if it has moved."""
    from w2b_tf.evaluation.evaluate import evaluate

    return evaluate(_finished(run, "evaluate"), subset, data)


def export(run: Run | StrPath | None, out: StrPath) -> Path:
    """Adds the run, or for None the shipped model, to `out` as its next version, and gives that."""
    from w2b_tf.serving.export import export
    from w2b_tf.serving.export.publishing import export_shipped

    return export_shipped(Path(out)) if run is None else export(_finished(run, "export"), out)


def load_model(run: Run | StrPath) -> keras.Model:
    """The run's trained network. For poses, its output is a dict with `joints`, in metres."""
    opened = _finished(run, "be loaded")
    from w2b_tf.training.loading import load_model

    return load_model(opened)


def dataset(
    run: Run | StrPath, subset: Subset = "test", *, batch: int = 64, data: StrPath | None = None
) -> tf.data.Dataset:
    """Each example of a subset once, in order, as `(inputs, labels)` batches for `load_model`'s.

    For poses, the labels are `joints` and `joint_valid`. A streaming model's examples are
    sequences, and its points and joints are in the levelled frame.
    """
    opened = _finished(run, None)
    from w2b_tf.training.loading import load_dataset

    return load_dataset(opened, subset, batch, opened.data_folder(data))


def _finished(run: Run | StrPath, purpose: str | None) -> Run:
    from w2b_tf.training.run import Run

    opened = run if isinstance(run, Run) else Run(run)
    if purpose:
        opened.require_finished(purpose)
    _import_tensorflow()
    return opened


def _import_tensorflow() -> None:
    importlib.import_module("w2b_tf.console").import_tensorflow()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("w2b-tf")
    if name == "ops":
        return importlib.import_module("w2b_tf.ops")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
