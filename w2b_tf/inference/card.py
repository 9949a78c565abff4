"""`assets.extra/w2b.json`: what a client must know to call an export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from data_pipeline.errors import InputError
from data_pipeline.files import read_json
from data_pipeline.records import Intensity
from data_pipeline.skeletons import Skeleton
from data_pipeline.windows import Window

FORMAT_VERSION = 1
CARD = Path("assets.extra", "w2b.json")
LITERT = Path("assets.extra", "network.tflite")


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
class Card:
    format_version: int
    task: Literal["pose3d"]
    channels: tuple[str, ...]
    intensity: Intensity | None
    skeleton: Skeleton
    window: Window
    frame_rate: float
    crop_box: tuple[tuple[float, ...], tuple[float, ...]] | None
    grouping: Grouping
    simulated: bool
    recipe: str

    @classmethod
    def read(cls, version: Path) -> "Card":
        return read_json(version / CARD, cls, FORMAT_VERSION)


def versions(folder: Path) -> dict[int, Path]:
    """The numbered folders that TF Serving would see, oldest first."""
    numbered = (p for p in folder.glob("*") if p.name.isascii() and p.name.isdigit())
    return dict(sorted((int(path.name), path) for path in numbered))


def find_version(path: Path) -> Path:
    version = path if (path / CARD).exists() else [path, *versions(path).values()][-1]
    if not (version / CARD).is_file():
        problem = f"not an export (no {CARD})" if version.exists() else "no such folder"
        raise InputError(f"{version}: {problem}. Give the --out of `w2b export RUN --out DIR`.")
    return version
