"""Reads a ROS 1 bag with one part of its index in memory at a time.

The library's own reader holds an entry for every message of every topic.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader


class ChunkwiseReader(Reader):
    def open(self) -> None:
        super().open()
        self.connections = [
            own._replace(msgcount=sum(c.connection_counts.get(own.id, 0) for c in self.chunk_infos))
            for own in self.connections
        ]

    def read_index_data(self, pos: int, indexes: dict[int, list[Any]]) -> None:
        """Put off until the chunk's messages are wanted."""

    def messages(
        self,
        connections: Collection[Connection] = (),
        start: int | None = None,
        stop: int | None = None,
    ) -> Generator[tuple[Connection, int, bytes], None, None]:
        assert self.bio
        for chunks in self._overlapping({own.id for own in connections or self.connections}):
            indexes: dict[int, list[Any]] = defaultdict(list)
            for chunk in chunks:
                self.bio.seek(chunk.pos)
                self.read_chunk()  # Its index follows it.
                for _ in chunk.connection_counts:
                    super().read_index_data(chunk.pos, indexes)
            self.indexes = {own.id: sorted(indexes[own.id]) for own in self.connections}
            yield from super().messages(connections, start, stop)

    def _overlapping(self, wanted: set[int]) -> Iterator[list[Any]]:
        """In order of time, the chunks whose messages have to be sorted together."""
        chunks: list[Any] = []
        end = 0
        for chunk in sorted(self.chunk_infos, key=lambda chunk: chunk.start_time):
            if wanted.intersection(chunk.connection_counts):
                # A chunk's end_time is a nanosecond after its last message.
                if chunks and chunk.start_time >= end - 1:
                    yield chunks
                    chunks = []
                chunks.append(chunk)
                end = max(end, chunk.end_time)
        yield chunks
