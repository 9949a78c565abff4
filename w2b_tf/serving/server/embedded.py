"""The embedded server's model: the newest versions of a folder that load, kept up to date."""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from absl import logging
from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import versions
from w2b_tf.serving.server.api import Message, RequestError, Signatures
from w2b_tf.serving.server.batcher import Batcher
from w2b_tf.serving.server.configs import KEPT_VERSIONS
from w2b_tf.serving.server.servable import Servable

POLL_S = 1.0


class _Failure(NamedTuple):
    files: set[tuple[Path, int, int]]  # It is tried again once these change, as during a copy.
    cause: str


class Embedded:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name, self._batcher = folder, name, Batcher()
        # `refresh` runs in another thread, so it replaces these and never changes them.
        self._loaded: dict[int, Servable] = {}
        self._failed: dict[int, _Failure] = {}
        self._seen: frozenset[int] = frozenset()
        self.refresh()
        if not self._loaded:
            raise InputError(f"{folder}: has no version that loads. Export it again.")

    def refresh(self) -> None:
        """A version serves once it is warm. If none in the folder loads, those serving stay."""
        wanted: dict[int, Servable] = {}
        for number, path in reversed(versions(self._folder).items()):
            if len(wanted) == KEPT_VERSIONS:
                break
            if servable := self._loaded.get(number) or self._load(number, path):
                wanted[number] = servable
        if wanted and wanted != self._loaded:
            self._loaded, self._seen = wanted, self._seen | set(wanted)
            logging.info("Serving version %d of %s.", max(wanted), self._folder)
            gc.collect()  # A graph is full of cycles.

    def _load(self, number: int, path: Path) -> Servable | None:
        stats = ((file, file.stat()) for file in path.rglob("*") if file.exists())
        files = {(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats}
        if number in self._failed and self._failed[number].files == files:
            return None
        try:
            servable = Servable(path)
        except Exception as error:  # TensorFlow raises all kinds for a damaged file.
            cause = " ".join(str(error).split())[:500] or type(error).__name__
            logging.warning("%s does not load, and is passed over: %s", path, cause)
            self._failed = self._failed | {number: _Failure(files, cause)}
            self._seen |= {number}
            return None
        self._failed = {other: why for other, why in self._failed.items() if other != number}
        return servable

    async def status(self, spec: Message) -> Message:
        response = GetModelStatusResponse()
        for number in self._select(spec, self._seen):
            entry = response.model_version_status.add(version=number)
            entry.state = entry.AVAILABLE if number in self._loaded else entry.END
            entry.status.SetInParent()
            if failure := self._failed.get(number):
                entry.status.error_code, entry.status.error_message = "UNKNOWN", failure.cause
        return response

    async def signatures(self, spec: Message) -> tuple[int, Signatures]:
        number, servable = self._find(spec)
        return number, servable.signatures

    async def run(self, spec: Message, inputs: Arrays) -> tuple[int, Arrays]:
        number, servable = self._find(spec)
        return number, await self._batcher(servable.run, spec.signature_name, inputs)

    def _find(self, spec: Message) -> tuple[int, Servable]:
        loaded = self._loaded
        number = self._select(spec, frozenset(loaded))[0]
        return number, loaded[number]

    def _select(self, spec: Message, numbers: frozenset[int]) -> list[int]:
        """Those of `numbers` that `spec` asks for, newest first."""
        if spec.name != self._name:
            code = StatusCode.NOT_FOUND if spec.name else StatusCode.INVALID_ARGUMENT
            raise RequestError(f"The model here is {self._name!r}, not {spec.name!r}.", code)
        if spec.version_label:
            raise RequestError("This server has no version labels. Ask for a version by number.")
        if not spec.HasField("version"):
            return sorted(numbers, reverse=True)
        if spec.version.value not in numbers:
            raise RequestError(
                f"The versions served are {sorted(self._loaded)}, not {spec.version.value}.",
                StatusCode.NOT_FOUND,
            )
        return [spec.version.value]


@asynccontextmanager
async def embedded(folder: Path, name: str) -> AsyncIterator[Embedded]:
    # Always the same thread: each that loads a graph keeps a heap of that size for itself.
    in_loader = partial(asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor(1))
    model = await in_loader(Embedded, folder, name)
    async with refreshing(partial(in_loader, model.refresh)):
        yield model


@asynccontextmanager
async def refreshing(refresh: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    async def watch() -> None:
        while True:
            await asyncio.sleep(POLL_S)
            try:
                await refresh()
            except OSError as error:  # As when a version is deleted while it is listed.
                logging.log_every_n_seconds(logging.WARNING, "Cannot read %s", 60, error)

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
