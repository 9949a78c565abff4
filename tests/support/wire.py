"""TI's packets, written from TI's descriptions with nothing from the reader."""

import math
import struct

MAGIC = bytes.fromhex("0201040306050807")
SDK2, SDK3, LOW_POWER = 0x02010004, 0x03050004, 0x05050002
# 77 GHz, 57 us a chirp, three chirps a loop and 32 loops, as MARS ran: 0.356 m/s a bin.
CFG = """% A comment
channelCfg 15 7 0
profileCfg 0 77 17 7 40 0 0 100 1 64 2000 0 0 30
frameCfg 0 2 32 0 50 1 0
"""


def packet(number, records, version=SDK3, platform=0xA6843, cycles=0, tail=None, pad=b"\xcc"):
    """`tail` is the header's words from offset 28."""
    tail = (0, len(records), 0) if tail is None else tail
    body = b"".join(struct.pack("<II", key, len(value)) + value for key, value in records)
    length = math.ceil((28 + 4 * len(tail) + len(body)) / 32) * 32
    words = (version, length, platform, number, cycles, *tail)
    return (MAGIC + struct.pack(f"<{len(words)}I", *words) + body).ljust(length, pad)


def people_counting(number, records):
    body = b"".join(struct.pack("<II", key, len(value) + 8) + value for key, value in records)
    words = (SDK3, 48 + len(body), 0xA6843, number, 0, 78, 1500, 9, 3000, len(records))
    header = MAGIC + struct.pack("<9IH", *words)
    total = sum(struct.unpack("<23H", header))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return header + struct.pack("<H", 0xFFFF - total) + body


def rows(layout, values):
    return b"".join(struct.pack(layout, *row) for row in values)


def floats(number, points, **header):
    """From rows of x, y, z, Doppler and dB."""
    side = rows("<hh", [(round(10 * point[4]), 477) for point in points])
    records = [(1, rows("<4f", [point[:4] for point in points])), (7, side)]
    return packet(number, records if len(points) else [], **header)


def cartesian(distance, azimuth, elevation):
    return [
        distance * math.cos(elevation) * math.sin(azimuth),
        distance * math.cos(elevation) * math.cos(azimuth),
        distance * math.sin(elevation),
    ]
