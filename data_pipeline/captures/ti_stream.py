"""Finds TI's UART packets in a stream of bytes, from a file or a live port.

A packet is a header, records of (type, length, payload), and padding. Nothing in a header says
which of five layouts it has, so the right one is that whose records add up to the stated length.
"""

import re
from functools import lru_cache
from struct import Struct
from typing import NamedTuple

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
MAX_PACKET_BYTES = 1 << 19  # Twice a heat map of 1,024 by 128 cells.
MAX_RECORDS = 64
_PADDING = 32
_SHORTEST_HEADER = 36
# The magic word, any version, a length below 16 MiB, and a platform of 0xA....
_HEADER_START = re.compile(re.escape(MAGIC) + rb".{7}\x00..\x0a\x00", re.DOTALL)
_HEADER_START_BYTES = 20

_HEADER = Struct("<8x5I")
_RECORD = Struct("<II")
_U16, _U32 = Struct("<H"), Struct("<I")

# For each kind of points, the bytes before the first point and the bytes of each.
SIZES = {
    "fixed": (4, 12),
    "float": (0, 16),
    "spherical": (0, 16),
    "compressed": (20, 10),
    "compressed_wide": (20, 12),
    "compressed_spherical": (20, 8),
}
_SIDE = "side"
TRACKS, TRACK_BYTES = "tracks", 112  # Comes among the clouds, though it holds no points.

Cloud = tuple[str, bytes, bytes]  # Kind, payload, and side information (b"" if there is none).


class Packet(NamedTuple):
    number: int
    subframe: int
    cycles: int
    version: int
    platform: int
    clouds: list[Cloud]  # For `ti_points.decode`. A frame with no points has none.


class _Layout(NamedTuple):
    size: int
    count_at: int
    subframe_at: int | None
    kinds: dict[int, str]  # Records of other types are skipped.
    count_format: Struct = _U32
    length_includes: int = 0  # Of a record's own 8-byte header.


_MODERN = {
    1: "float",
    7: _SIDE,
    301: "compressed",
    308: TRACKS,
    1000: "spherical",
    1010: TRACKS,
    1020: "compressed_spherical",
    3001: "compressed_spherical",
}
_SDK2_SHORT = _Layout(36, 32, None, {1: "fixed"})
_SDK2 = _Layout(40, 32, 36, {1: "fixed"})
_STANDARD = _Layout(40, 32, 36, _MODERN)
_AREA_SCANNER = _Layout(44, 32, 36, {1: "spherical", 7: _SIDE, 8: "float", 9: _SIDE})
_XWRL6844 = _Layout(44, 36, 40, _MODERN)
_PEOPLE_COUNTING = _Layout(48, 44, 24, {6: "compressed_spherical"}, _U16, 8)


class PacketParser:
    """Gives the same packets and losses however the bytes are divided among calls of `feed`."""

    def __init__(self) -> None:
        self.damaged_packets = 0
        self.skipped_bytes = 0  # Those of damaged packets, and those between packets.
        self._pending = b""

    @property
    def losses(self) -> dict[str, int]:
        counts = {"damaged packets": self.damaged_packets, "skipped bytes": self.skipped_bytes}
        return {name: count for name, count in counts.items() if count}

    def feed(self, data: bytes) -> list[Packet]:
        """The packets that are now complete. It holds back no more than one packet's bytes."""
        return self._parse(self._pending + data, final=False)

    def finish(self) -> list[Packet]:
        """Ends the stream, which may free a last packet that lacks its padding."""
        return self._parse(self._pending, final=True)

    def _parse(self, data: bytes, final: bool) -> list[Packet]:
        packets = []
        position = used = 0
        while (start := data.find(MAGIC, position)) >= 0:
            packet, end = _packet_at(data, start, final)
            if end is None:
                break
            if packet is None:
                self.damaged_packets += 1
            else:
                packets.append(packet)
                used += end - start
            position = end
        else:
            start = len(data) if final else max(position, _unfinished_magic(data))
        self.skipped_bytes += start - used
        self._pending = data[start:]
        return packets


def _unfinished_magic(data: bytes) -> int:
    """Where a magic word may be starting at the end of `data`, or else the end."""
    start = data.rfind(MAGIC[:1], -len(MAGIC) + 1)
    return start if start >= 0 and MAGIC.startswith(data[start:]) else len(data)


def _packet_at(data: bytes, start: int, final: bool) -> tuple[Packet | None, int | None]:
    """The packet, or None if it is damaged; and where to go on, or None to wait for more."""
    size, after_magic = len(data), start + 8
    if size < start + _SHORTEST_HEADER:
        return None, after_magic if final else None
    header = _HEADER.unpack_from(data, start)
    if not _SHORTEST_HEADER <= header[1] <= MAX_PACKET_BYTES:
        return None, after_magic
    stop = start + header[1]

    # A packet that lost bytes runs into the next one, so it ends at the next magic word.
    end = data.find(MAGIC, after_magic, stop + 7)
    if end < 0:
        if size < stop + 7 and not final and _unfinished_magic(data) < stop:
            return None, None
        end = stop if stop < size else size
        packet = _read(data, start, end, header)
        return packet, end if packet else after_magic
    if packet := _read(data, start, end, header):
        return packet, end

    # Or else the magic word is just data: no header follows it, and the packet ends on time.
    if data.startswith(data[start : start + 12], end):  # The same version again.
        return None, after_magic
    if size < stop + _HEADER_START_BYTES and not final:
        return None, None
    if size == stop or data.startswith(MAGIC, stop):
        packet = _read(data, start, stop, header)
    if packet and not _HEADER_START.search(data, end, stop + _HEADER_START_BYTES - 1):
        return packet, stop
    return None, after_magic


def _read(data: bytes, start: int, end: int, header: tuple[int, ...]) -> Packet | None:
    version, length, platform, number, cycles = header
    for layout in _layouts(version >> 24, platform, length % _PADDING == 0):
        # Adding 16-bit words and folding the carry is taking a remainder by 0xFFFF.
        if (
            layout is _PEOPLE_COUNTING
            and int.from_bytes(data[start : start + 48], "little") % 0xFFFF
        ):
            continue
        clouds = _clouds(data, start, end, start + length, layout)
        if clouds is not None:
            place = layout.subframe_at
            subframe = _U32.unpack_from(data, start + place)[0] if place else 0
            # Twice as fast as calling `Packet`, which matters when clouds are sparse.
            return tuple.__new__(Packet, (number, subframe, cycles, version, platform, clouds))
    return None


@lru_cache(maxsize=16)
def _layouts(major: int, platform: int, is_padded: bool) -> tuple[_Layout, ...]:
    """Those that are possible, the likeliest first."""
    layouts: tuple[_Layout, ...]
    if major < 3:
        layouts = (_SDK2_SHORT, _SDK2) if platform & 0xFFFF == 0x1443 else (_SDK2, _SDK2_SHORT)
    elif platform & 0xFFFF == 0x6844:
        layouts = (_STANDARD, _XWRL6844, _AREA_SCANNER)
    else:
        layouts = (_STANDARD, _AREA_SCANNER, _XWRL6844)
    return (*layouts, _PEOPLE_COUNTING) if is_padded else (_PEOPLE_COUNTING, *layouts)


def _clouds(data: bytes, start: int, end: int, stop: int, layout: _Layout) -> list[Cloud] | None:
    """None unless the records all lie before `end`, and only padding is left before `stop`."""
    size, count_at, _, kinds, count_format, length_includes = layout
    position = start + size
    if position > end:
        return None
    (count,) = count_format.unpack_from(data, start + count_at)
    if count > MAX_RECORDS:
        return None
    clouds: list[Cloud] = []
    for _ in range(count):
        first = position + 8
        if first > end:
            return None
        record_type, length = _RECORD.unpack_from(data, position)
        length -= length_includes
        position = first + length
        if record_type == 0 or length < 0 or position > end:
            return None
        kind = kinds.get(record_type)
        if kind is None or length == 0:
            continue
        if kind is _SIDE:
            if clouds and len(clouds[-1][1]) == 4 * length:
                clouds[-1] = (clouds[-1][0], clouds[-1][1], data[first:position])
            continue
        if kind is TRACKS:
            if length % TRACK_BYTES == 0:  # Other firmware has other layouts.
                clouds.insert(0, (kind, data[first:position], b""))
            continue
        if kind == "compressed" and length > 20:
            counts = _U32.unpack_from(data, first + 16)[0]
            if length == 20 + 12 * ((counts & 0xFFFF) + (counts >> 16)):
                kind = "compressed_wide"
        prefix, each = SIZES[kind]
        if length < prefix or (length - prefix) % each:
            return None
        if kind == "fixed":
            stated = _U32.unpack_from(data, first)[0]  # The count, and the bits of fraction.
            if length != prefix + each * (stated & 0xFFFF) or stated >> 16 > 31:
                return None
        clouds.append((kind, data[first:position], b""))
    return clouds if stop - position < _PADDING else None
