"""An export on disk: its numbered versions, and each one's card, which is read once."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import PlainValidator, TypeAdapter

from data_pipeline.errors import InputError, UnknownKindError
from data_pipeline.io.files import StrPath, parse_json
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import FORMAT_VERSION, BaseCard, Card, HeatmapCard

GRAPH = Path("saved_model.pb")
CARD = Path("assets.extra", "w2b.json")
LITERT = Path("assets.extra", "network.tflite")
REQUEST = Path("assets.extra", "request.json")
WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
MODEL_NAME = "w2b"
SHIPPED = Path(__file__).parent.parent / "shipped"  # The export that serves when none is named.
CARD_INPUT = "rows"  # The `card` signature ignores its values, but batching needs an input.

C = TypeVar("C", bound=BaseCard)
_CARDS = {kind.task: TypeAdapter(kind) for kind in (Card, HeatmapCard)}


def _read_card(fields: dict[str, Any]) -> BaseCard:
    if (task := str(fields.get("task"))) not in _CARDS:
        raise UnknownKindError(f"this w2b does not know task {task!r}. Upgrade w2b-tf.")
    return _CARDS[task].validate_python(fields)


_AnyCard: Any = Annotated[Any, PlainValidator(_read_card)]


@functools.lru_cache(4)  # A client asks its server again and again.
def parse_card(text: str | bytes, source: object) -> BaseCard:
    return parse_json(text, source, _AnyCard, FORMAT_VERSION)


def card_as(kind: type[C], card: BaseCard, source: object) -> C:
    if not isinstance(card, kind):
        raise InputError(
            f"{source}: is a model for {card.reads}, and this takes only one for {kind.reads}. "
            "Use it with `w2b predict --model` or `w2b serve`."
        )
    return card


@dataclass(frozen=True)
class Export:
    version: Path
    card: BaseCard

    @classmethod
    def read(cls, path: StrPath | None = None) -> "Export":
        """Its newest version, or the version folder given; by default the shipped model."""
        version = find_version(None if path is None else Path(path))
        return cls(version, parse_card((version / CARD).read_bytes(), version / CARD))

    def card_as(self, kind: type[C]) -> C:
        return card_as(kind, self.card, self.version)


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


def unsafe_export(file: Path, parts: list[str]) -> InputError:
    return InputError(
        f"{file}: not loaded, because it has {ascii(', '.join(parts))[1:-1][:200]}, which `w2b "
        "export` never puts there. Such a graph could read or change your files. Ask its maker for "
        "the run, and export that yourself."
    )


def warm_up_inputs(card: BaseCard) -> dict[str, Arrays]:
    """For every signature."""
    return card.example_inputs() | {"card": {CARD_INPUT: np.zeros(1, np.int32)}}
