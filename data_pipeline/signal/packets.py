"""A DCA1000's network packets, as Wireshark or tcpdump saved them, or as a socket gave them.

Each has a 4-byte number from 1, a 6-byte count of the bytes sent before it, and then samples.
"""

import mmap
import struct
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError

SUFFIXES = (".pcap", ".pcapng")
_MAGICS = ("a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "0a0d0d0a")
_PORT, _HEADER, _SAMPLES = 4098, 10, 1456
_MOST_LATE = 1000 * _SAMPLES  # A packet that is later than this starts another recording.


@dataclass(frozen=True, eq=False)
class Packets:
    """Where the samples lie, in the order in which they were sent."""

    path: Path
    starts: np.ndarray  # In the stream that was sent.
    sizes: np.ndarray
    offsets: np.ndarray  # In the file.

    @property
    def end(self) -> int:
        return int(self.starts[-1] + self.sizes[-1])

    def whole_frames(self, frame_bytes: int) -> list[int]:
        ends = self.starts + self.sizes
        lost = self.starts[1:] != ends[:-1]
        runs = zip(self.starts[np.append(True, lost)], ends[np.append(lost, True)], strict=True)
        return [n for a, b in runs for n in range(-(-a // frame_bytes), b // frame_bytes)]

    def read(self, start: int, size: int) -> bytes:
        """Of a span that lost nothing."""
        first, stop = np.searchsorted(self.starts, [start + 1, start + size]) - (1, 0)
        found = []
        with self.path.open("rb") as file:
            for i in range(first, stop):
                file.seek(self.offsets[i])
                found.append(file.read(self.sizes[i]))
        return b"".join(found)[start - self.starts[first] :][:size]


def holds_packets(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(2 * _HEADER + _SAMPLES)
    (number, count), second = _header(head), _header(head[_HEADER + _SAMPLES :])
    return head[:4].hex() in _MAGICS or second == (number + 1, count + _SAMPLES)


def read_packets(path: Path) -> Packets:
    flows: dict[tuple[bytes, int], array] = defaultdict(lambda: array("q"))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        payloads = _captured(path, data) if data[:4].hex() in _MAGICS else _end_to_end(data)
        for flow, offset, payload in payloads:
            number, count = _header(payload)
            if len(payload) > _HEADER and number - 1 <= count <= 2 * _SAMPLES * (number - 1):
                samples = payload[_HEADER:]
                flows[flow].extend((count, len(samples), offset + _HEADER, zlib.crc32(samples)))
    tables = {flow: np.reshape(rows, (-1, 4)) for flow, rows in flows.items()}
    # The port can be changed, so any flow counts in which one packet takes up where another ends.
    found = [t for t in tables.values() if np.isin(t[:, 0] + t[:, 1], t[:, 0]).any()]
    found = found or [table for (_, port), table in tables.items() if port == _PORT]
    if not found:
        raise InputError(
            f"{path}: holds no whole packet of a DCA1000's samples (UDP port {_PORT}). Capture on "
            "the board's interface while the radar runs, with no limit on a packet's length."
        )
    if len(found) > 1:
        raise InputError(
            f"{path}: holds the packets of {len(found)} DCA1000s. Save each one's in a file of its "
            "own, with Wireshark's File > Export Specified Packets."
        )
    [table] = found
    _, firsts, same = np.unique(table[:, 0], return_index=True, return_inverse=True)
    is_late = np.maximum.accumulate(table[:, 0]) - table[:, 0] > _MOST_LATE
    if (again := is_late | (table[:, 3] != table[firsts[same], 3])).any():
        raise InputError(
            f"{path}: holds several recordings: the count starts again after {again.argmax():,} "
            "packets of samples. Save each in a file of its own, with Wireshark's File > Export "
            "Specified Packets."
        )
    return Packets(path, *table[firsts, :3].T)


def _header(payload: bytes) -> tuple[int, int]:
    return int.from_bytes(payload[:4], "little"), int.from_bytes(payload[4:_HEADER], "little")


def _end_to_end(data: mmap.mmap) -> Iterator[tuple[tuple[bytes, int], int, bytes]]:
    for offset in range(0, len(data), _HEADER + _SAMPLES):
        yield (b"", _PORT), offset, data[offset : offset + _HEADER + _SAMPLES]


def _captured(path: Path, data: mmap.mmap) -> Iterator[tuple[tuple[bytes, int], int, bytes]]:
    """Each whole UDP payload, with its sender and port, and its place in the file."""
    import dpkt

    links = {
        0: dpkt.loopback.Loopback,
        1: dpkt.ethernet.Ethernet,
        113: dpkt.sll.SLL,  # This and the next are from `tcpdump -i any`.
        276: dpkt.sll2.SLL2,
    }
    faults = (dpkt.Error, struct.error, ValueError)
    try:
        reader = dpkt.pcap.UniversalReader(data)
    except faults as error:
        raise InputError(f"{path}: is a packet capture that is cut off. Copy it again.") from error
    link = links.get(reader.datalink())
    with suppress(*faults):  # A capture that was killed ends in mid-packet.
        for _, frame in reader:
            with suppress(*faults, AttributeError, IndexError):  # Other traffic.
                ip = link(frame).data if link else dpkt.ip.IP(frame)
                if isinstance(udp := ip.data, dpkt.udp.UDP) and len(udp) == udp.ulen:
                    yield (ip.src, udp.dport), data.rfind(udp.data, 0, data.tell()), udp.data
