"""`assets.extra/w2b.json`: what a client must know to call an export."""

import functools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from absl import logging
from pydantic import TypeAdapter, ValidationError

from data_pipeline.captures.profile import Coverage, Profile
from data_pipeline.errors import InputError
from data_pipeline.io.files import first_fault, read_json
from data_pipeline.loading.windows import Arrays, Window
from data_pipeline.records import Intensity, Recording
from data_pipeline.skeletons import Skeleton
from data_pipeline.tracking.steps import SceneSteps
from w2b_tf.tasks import POINTS, TASKS, Task

FORMAT_VERSION = 1
CARD = Path("assets.extra", "w2b.json")
LITERT = Path("assets.extra", "network.tflite")
REQUEST = Path("assets.extra", "request.json")
WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
MODEL_NAME = "w2b"
CARD_INPUT = "rows"  # The `card` signature ignores its values, but batching needs an input.
SHIPPED = Path(__file__).parent.parent / "shipped"  # The export that serves when none is named.


@dataclass(frozen=True)
class _Heading:
    """What the card of every task has."""

    format_version: int
    task: str


@dataclass(frozen=True)
class Grouping:
    """The steps before the network. The SavedModel has them inside; LiteRT's callers need them."""

    max_points: int
    patches: int
    patch_points: int
    age: bool
    log_intensity: bool
    origin: tuple[float, ...]
    attribute_scales: tuple[float, ...]


@dataclass(frozen=True)
class Streaming:
    max_points: int
    state_widths: dict[str, int]
    label_offset_m: float  # How far its joints lie to +x of the points, as its training labels did.
    drop_fixtures: bool = False
    find_mounting: bool = False

    @property
    def scene(self) -> SceneSteps:
        return SceneSteps(self.drop_fixtures, self.find_mounting)

    def new_state(self) -> Arrays:
        return {name: np.zeros((1, width), np.float32) for name, width in self.state_widths.items()}


@dataclass(frozen=True)
class Card:
    format_version: int
    task: Literal["pose3d"]
    channels: tuple[str, ...]
    intensity: Intensity | None
    skeleton: Skeleton
    window: Window
    frame_rate: float
    crop_box: tuple[tuple[float, ...], tuple[float, ...]] | None
    grouping: Grouping | None  # For a model of windows.
    simulated: bool
    recipe: str
    stream: Streaming | None = None
    tracked: bool = False  # Whether it takes one tracked person's points, not the whole scene's.
    optional_channels: tuple[str, ...] = ()  # May be given as zeros.
    training: Profile | None = None
    coverage: Coverage | None = None  # In its place, for a model of many radars.
    fingerprint: str = ""  # Of the weights, so that two models never have the same card.

    @classmethod
    def read(cls, version: Path) -> "Card":
        POINTS.require(task_of_export(version), version)
        return read_json(version / CARD, cls, FORMAT_VERSION)

    @staticmethod
    @functools.lru_cache(4)
    def parse(text: str, source: str) -> "Card":
        """From what an export's `card` signature gives."""
        with suppress(ValidationError, KeyError):
            POINTS.require(TASKS[TypeAdapter(_Heading).validate_json(text).task], source)
        try:
            card = TypeAdapter(Card).validate_json(text)
        except ValidationError as error:
            problem = first_fault(error)
        else:
            if card.format_version <= FORMAT_VERSION:
                return card
            problem = f"format version {card.format_version}"
        raise InputError(f"{source}: this w2b cannot read its card ({problem}). Upgrade w2b-tf.")

    def differences(self, recording: Recording) -> list[str]:
        """What in a capture lies outside the model's training, in sentences."""
        absent = set(self.channels) - {*recording.channels, *self.optional_channels}
        found = [f"It has no {name}." for name in self.channels if name in absent]
        if {recording.intensity, self.intensity} == {"db", "linear"}:
            found.append(f"Its intensity is {recording.intensity}, converted to {self.intensity}.")
        if self.coverage:
            found += self.coverage.excesses(recording)
        elif self.training:
            found += Profile.of_recording(recording, bool(self.stream)).differences(self.training)
        return found

    def warn_of_differences(self, recording: Recording) -> None:
        if differences := self.differences(recording):
            logging.warning(
                "%s lies outside what the model was trained on. %s",
                recording.name,
                " ".join(differences),
            )


def task_of_export(version: Path) -> Task:
    name = read_json(version / CARD, _Heading, FORMAT_VERSION).task
    if name not in TASKS:
        raise InputError(f"{version / CARD}: this w2b does not know task {name!r}. Upgrade w2b-tf.")
    return TASKS[name]


def versions(folder: Path) -> dict[int, Path]:
    """The numbered folders that TF Serving would see, oldest first."""
    numbered = (p for p in folder.glob("*") if p.name.isascii() and p.name.isdigit())
    return dict(sorted((int(path.name), path) for path in numbered))


def find_version(path: Path | None) -> Path:
    path = path or SHIPPED
    version = path if (path / CARD).exists() else [path, *versions(path).values()][-1]
    if not (version / CARD).is_file():
        problem = f"not an export (no {CARD})" if version.exists() else "no such folder"
        raise InputError(f"{version}: {problem}. Give the --out of `w2b export RUN --out DIR`.")
    return version
