"""CSV logs with one packet a row, as decimal or hex bytes, under `Timestamp,RawData`."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat

import numpy as np
import orjson

from data_pipeline.captures import csv_times, hex_text, ti_packets
from data_pipeline.captures.ti_points import in_batches
from data_pipeline.captures.ti_stream import Packet, PacketParser
from data_pipeline.errors import InputError
from data_pipeline.io.spool import Array, Spool
from data_pipeline.io.tables import Header, full_rows, unit_of
from data_pipeline.options import Options
from data_pipeline.records import Recording

COLUMNS = ("Timestamp", "RawData")
_PUNCTUATION = str.maketrans("[](),;|", "       ")


def read(header: Header, options: Options) -> Recording:
    parser, parse_time = PacketParser(), csv_times.time_parser(header)
    time_at, bytes_at = (header.place(name) or 0 for name in COLUMNS)
    stamps = Spool()

    def every_packet() -> Iterator[tuple[Packet, float]]:
        for line, cells in full_rows(header):
            # A row stands alone, so that a packet gets its own row's time even when it is short.
            packets = parser.feed(_bytes(header, line, cells[bytes_at])) + parser.finish()
            yield from zip(packets, repeat(parse_time(cells[time_at])))

    def batches() -> Iterator[list[Packet]]:
        for batch in in_batches(every_packet()):
            stamps.add(times=np.array([time for _, time in batch]))
            yield [packet for packet, _ in batch]

    def seconds() -> Array:
        unit = "" if options.frame_rate else unit_of(header.names[time_at])
        return csv_times.in_seconds(header, stamps.finish()["times"], unit)

    return ti_packets.to_recording(header.path, batches(), parser, options, seconds)


def _bytes(header: Header, line: int, text: str) -> bytes:
    if text.startswith("[2, 1, "):  # As Python prints a list, which is JSON too.
        with suppress(TypeError, ValueError):
            return bytes(orjson.loads(text))
    if hex_text.MARK.search(text.encode()):
        return hex_text.decode(text)
    try:
        return bytes(map(int, text.translate(_PUNCTUATION).split()))
    except ValueError:
        raise InputError(
            f"{header.path}, line {line}: RawData is not a list of numbers from 0 to 255. "
            "Correct or delete the line."
        ) from None
