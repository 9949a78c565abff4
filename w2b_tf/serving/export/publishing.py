"""The folder that holds an export's versions, and the files that lie beside them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from w2b_tf.inference.card import BaseCard
from w2b_tf.inference.export import CARD, MODEL_NAME, REQUEST, Export, versions
from w2b_tf.serving.server import configs


@contextmanager
def next_version(folder: Path, card: BaseCard) -> Iterator[Path]:
    """Yields the path of the version to write, and then adds what a server needs beside it."""
    if folder.exists() and (not folder.is_dir() or (folder / CARD).exists()):
        raise InputError(f"{folder}: --out must be a folder to hold versions, or a new name.")
    earlier = versions(folder)
    found = card
    with suppress(InputError):  # A server passes over a damaged version.
        found = Export.read(folder).card
    if found.task != card.task:
        raise InputError(
            f"{folder}: holds a model for {found.reads}, whose clients could not call one for "
            f"{card.reads}. Choose another --out."
        )
    version = folder / str(max(earlier, default=0) + 1)
    is_new = not folder.exists()
    try:
        yield version
    finally:
        if is_new and folder.is_dir() and not any(folder.iterdir()):  # The export was refused.
            folder.rmdir()

    # Each version keeps a copy, which shows whether the user has since edited the top one.
    request, copies = folder / REQUEST.name, (path / REQUEST for path in earlier.values())
    ours = {copy.read_bytes() for copy in copies if copy.is_file()}
    if request.exists() and request.read_bytes() not in ours:
        logging.info("Kept your %s. A new one is in %s.", request, version / REQUEST.parent)
    else:
        _write(request, (version / REQUEST).read_bytes())
    models = configs.models_text(MODEL_NAME, f"/models/{MODEL_NAME}")
    for name, text in ((configs.MODELS, models), (configs.BATCHING, configs.BATCHING_TEXT)):
        if not (folder / name).exists():
            _write(folder / name, text.encode())


def export_shipped(folder: Path) -> Path:
    """Adds the shipped model to `folder` as its next version, and returns that."""
    shipped = Export.read()
    with next_version(folder, shipped.card) as version, atomic_write(version) as draft:
        # File by file, so as not to inherit the modes of a read-only installation.
        for path in filter(Path.is_file, shipped.version.rglob("*")):
            copy = draft / path.relative_to(shipped.version)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
    return version


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(content)
