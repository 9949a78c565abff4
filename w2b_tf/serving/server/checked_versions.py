"""The folder that the stock server watches. It would load any graph, so each is checked first."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from w2b_tf.inference.export import GRAPH, versions
from w2b_tf.inference.graph_check import checked_graph
from w2b_tf.serving.server.configs import KEPT_VERSIONS
from w2b_tf.serving.server.embedded import refreshing

_LINKED = ("variables", "assets", "assets.extra")


class _CheckedVersions:
    def __init__(self, source: Path, folder: Path) -> None:
        self._source, self._folder = source.resolve(), folder
        self._refused: dict[int, list[tuple[int, int]]] = {}

    def refresh(self) -> None:
        """If no version passes, those that did stay."""
        found, wanted = versions(self._source), list[int]()
        for number, path in reversed(found.items()):
            if len(wanted) < KEPT_VERSIONS and self._admit(number, path):
                wanted.append(number)
        for number, copy in versions(self._folder).items():
            if wanted and number not in (*wanted, max(found)):
                shutil.rmtree(copy)

    def _admit(self, number: int, version: Path) -> bool:
        if (self._folder / str(number) / GRAPH).exists():
            return True
        stats = map(Path.stat, version.glob(GRAPH.name))
        state = [(stat.st_size, stat.st_mtime_ns) for stat in stats]
        if self._refused.get(number) == state:  # It is tried again once it changes.
            return False
        try:
            graph = checked_graph(version)
        except InputError as error:
            logging.warning("Version %d is passed over. %s", number, error)
            self._refused[number] = state
            if number > max(versions(self._folder), default=number):
                # Left empty, it shows as failed in the status of a server that is running.
                (self._folder / str(number)).mkdir()
            return False
        with atomic_write(self._folder / str(number)) as draft:
            draft.mkdir()
            (draft / GRAPH).write_bytes(graph)  # A link could come to lead to another graph.
            for name in _LINKED:
                (draft / name).symlink_to(version / name)
        return True


@asynccontextmanager
async def checked_versions(source: Path, folder: Path) -> AsyncIterator[None]:
    """Keeps the newest versions of `source` that pass in `folder`."""
    checked = _CheckedVersions(source, folder)
    await asyncio.to_thread(checked.refresh)
    if not versions(folder):
        raise InputError(f"{source}: has no version that loads. Export it again.")
    async with refreshing(lambda: asyncio.to_thread(checked.refresh)):
        yield
