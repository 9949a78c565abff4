import math
import struct
import tracemalloc

import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures.ti_points import decode
from data_pipeline.captures.ti_stream import PacketParser
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from tests.support import wire
from tests.support.wire import floats, packet, rows

POINTS = [[0.5, 2, -0.25, -0.75, 30.1], [-1, 3, 0.5, 1.5, 12]]
FLOAT = rows("<4f", [point[:4] for point in POINTS])
SIDE = rows("<hh", [(301, 477), (120, 400)])
# Five points take 64 bytes, as four float points would.
FIXED = struct.pack("<HH", 5, 9) + rows("<HhHhhh", [(40, -2, 40000, 256, 1024, -128)] * 5)
FIXED_POINTS = [[0.5, 2, -0.25, -0.712, 40000]] * 5
SPHERICAL = rows("<4f", [(2, 0.5, -0.25, 1), (3, -0.3, 0.1, -1)])
SPHERICAL_POINTS = [
    [*wire.cartesian(2, 0.5, -0.25), 1, 30.1],
    [*wire.cartesian(3, -0.3, 0.1), -1, 12],
]
PACKED = struct.pack("<5fbbhHH", 0.01, 0.02, 0.00028, 0.00025, 0.04, -20, 30, -1000, 40000, 2500)
PACKED_POINTS = [[*wire.cartesian(10, 0.6, -0.2), -0.28, 20]]
SMALL = [(500, 2000, -250, -75, 200, 9)] * 5
SMALL_UNITS = struct.pack("<4fHH", 0.001, 0.01, 0.25, 1, 3, 2)
SMALL_POINTS = [[0.5, 2, -0.25, -0.75, 50]] * 5
TRACKS = bytes(range(112))

FIRMWARE = {
    "14xx": (lambda n: packet(n, [(1, FIXED)], wire.SDK2, 0xA1443, tail=(5, 1)), FIXED_POINTS),
    "16xx 1.0": (lambda n: packet(n, [(1, FIXED)], 0x01000005, 0xA1642, tail=(5, 1)), FIXED_POINTS),
    "16xx": (lambda n: packet(n, [(1, FIXED), (6, bytes(24))], wire.SDK2, 0xA1642), FIXED_POINTS),
    "out of box": (lambda n: packet(n, [(1, FLOAT), (2, bytes(512)), (7, SIDE)]), POINTS),
    "spherical": (lambda n: packet(n, [(1000, SPHERICAL), (7, SIDE)]), SPHERICAL_POINTS),
    "tracking": (
        lambda n: packet(n, [(1011, b"\1\2\3"), (1020, PACKED), (1010, TRACKS)]),
        PACKED_POINTS,
    ),
    "6432": (
        lambda n: packet(
            n, [(301, SMALL_UNITS + rows("<4hBB", SMALL))], wire.LOW_POWER, tail=(5, 1, 2**32 - 1)
        ),
        SMALL_POINTS,
    ),
    "6432 wide": (lambda n: packet(n, [(301, SMALL_UNITS + rows("<4hHH", SMALL))]), SMALL_POINTS),
    "area scanner": (
        lambda n: packet(n, [(1, SPHERICAL), (7, SIDE)], tail=(2, 2, 0, 0)),
        SPHERICAL_POINTS,
    ),
    "area scanner, static": (
        lambda n: packet(n, [(1, SPHERICAL), (7, SIDE), (8, FLOAT), (9, SIDE)], tail=(2, 4, 0, 2)),
        SPHERICAL_POINTS + POINTS,
    ),
    "6844": (lambda n: packet(n, [(1020, PACKED)], 0x06000005, tail=(1, 0, 1, 0)), PACKED_POINTS),
    "6844, minor motion": (
        lambda n: packet(n, [(1020, PACKED), (3001, PACKED)], 0x06000005, tail=(1, 1, 2, 0)),
        PACKED_POINTS * 2,
    ),
    "people counting": (
        lambda n: wire.people_counting(n, [(6, PACKED), (7, TRACKS), (8, b"\xff")]),
        PACKED_POINTS,
    ),
}


@pytest.fixture
def read(tmp_path):
    def read_bytes(*packets, **options):
        (tmp_path / "capture.dat").write_bytes(b"".join(packets))
        return data_pipeline.read(tmp_path / "capture.dat", **options)

    return read_bytes


def parse(data, cuts=()):
    parser, edges = PacketParser(), [0, *sorted(cuts), len(data)]
    packets = [p for i in range(len(edges) - 1) for p in parser.feed(data[edges[i] : edges[i + 1]])]
    return packets + parser.finish(), parser.losses


@pytest.mark.parametrize("name", FIRMWARE)
def test_each_firmware_gives_its_points(read, tmp_path, name):
    write, expected = FIRMWARE[name]
    (tmp_path / "radar.cfg").write_text(wire.CFG)
    recording = read(write(7), write(9))
    np.testing.assert_allclose(recording.points, expected * 2, atol=1e-4)
    assert recording.frame_numbers.tolist() == [7, 9]
    assert recording.time_s.tolist() == [0, 0.1]
    assert recording.intensity == ("linear" if expected is FIXED_POINTS else "db")
    assert (recording.format, recording.losses) == ("ti_packets", {})


def test_empty_frames_are_kept(read):
    empties = [packet(2, []), packet(3, [(6, bytes(24))]), wire.people_counting(4, [])]
    recording = read(floats(1, POINTS), *empties, packet(5, [], tail=(0, 0, 0, 0)))
    assert recording.lengths.tolist() == [2, 0, 0, 0, 0]
    assert len(read(*empties).points) == 0


def test_subframes_make_one_frame(read):
    parts = [floats(n, POINTS, tail=(2, 2, sub)) for n in (1, 2) for sub in (0, 1)]
    assert read(*parts).lengths.tolist() == [4, 4]


def test_what_the_packets_do_not_say_is_left_out(read):
    fixed = read(FIRMWARE["14xx"][0](1))
    assert fixed.channels == ("x", "y", "z", "intensity")
    assert "Doppler is left out" in fixed.notes[0]
    bare = read(packet(1, [(1, FLOAT)]))
    assert (bare.channels, bare.intensity) == (("x", "y", "z", "doppler"), None)
    mixed = read(floats(1, POINTS), packet(2, [(1, FLOAT)]), floats(3, POINTS))
    np.testing.assert_allclose(mixed.points[:, 4], [30.1, 12, 0, 0, 30.1, 12])
    assert "2 points came without side information" in mixed.notes[0]


def test_where_the_rate_comes_from(read, tmp_path):
    still = [floats(n, POINTS) for n in range(5)]
    assert read(*still).frame_rate == 10
    assert "--frame_rate" in read(*still).notes[0]
    wrapping = [floats(n, POINTS, cycles=(n * 8_000_000 - 10**7) % 2**32) for n in range(5)]
    assert read(*wrapping).frame_rate == 25
    erratic = [floats(n, POINTS, cycles=n**3 * 4_000_000) for n in range(5)]
    assert read(*erratic).frame_rate == 10

    (tmp_path / "a.cfg").write_text(wire.CFG + "sensorPosition 2 5 15")
    recording = read(*still)
    assert (recording.frame_rate, recording.mounting) == (20, Mounting(2, 15, 5))
    assert "suggests 25 Hz" in read(*wrapping, frame_rate=20).notes[-1]
    assert read(*still, tilt=30).mounting == Mounting(2, 30, 5)
    np.testing.assert_allclose(recording.points[:2], POINTS)
    (tmp_path / "b.cfg").write_text("frameCfg 0 2 32 0 200 1 0")
    assert read(*still).frame_rate == 10
    assert read(*still, cfg=str(tmp_path / "b.cfg")).frame_rate == 5
    assert read(*still, cfg=tmp_path / "b.cfg", frame_rate=8).frame_rate == 8


def test_losses_are_counted(read):
    whole = floats(1, POINTS)  # 96 bytes, with no padding.
    padded = floats(3, POINTS[:1])  # 76 bytes, and 20 of padding.
    unmeasurable = floats(4, [[math.nan, 1, 1, 1, 5], [1e20, 1, 1, 1, 5], POINTS[0]])
    recording = read(b"Done\n", whole, floats(2, POINTS)[:-1], padded[:76], unmeasurable, whole[:9])
    assert recording.frame_numbers.tolist() == [1, 3, 4]
    assert recording.lengths.tolist() == [2, 1, 1]
    assert recording.losses == {"damaged packets": 2, "skipped bytes": 109, "invalid points": 2}


def test_one_damaged_frame_number_is_no_restart(read):
    # A serial port left in text mode turns byte 13 into 10.
    recording = read(*(floats(n, POINTS) for n in (11, 12, 10, 14, 1, 2)))
    assert recording.frame_numbers.tolist() == [11, 12, 13, 14, 1, 2]
    np.testing.assert_allclose(np.diff(recording.time_s), [0.1, 0.1, 0.1, 10, 0.1])


def test_a_magic_word_in_a_payload_is_data():
    data = packet(1, [(2, wire.MAGIC * 4), (1, FLOAT)]) + floats(2, POINTS)
    for cuts in ((), range(len(data))):
        packets, losses = parse(data, cuts)
        assert (decode(packets).lengths.tolist(), losses) == ([2, 2], {})


def test_a_cut_packet_never_swallows_one_that_fits_its_gap():
    inner = floats(2, POINTS)
    for version in (wire.SDK3, wire.LOW_POWER):
        cut = floats(1, POINTS * 20, version=version)[: -len(inner)]
        assert [packet.number for packet in parse(cut + inner + inner)[0]] == [2, 2]


def test_a_live_packet_comes_out_with_its_last_byte():
    parser, data = PacketParser(), floats(1, POINTS[:1])
    assert parser.feed(data[:-1]) == []
    assert [packet.number for packet in parser.feed(data[-1:])] == [1]


def damage(data, rng):
    at, size = int(rng.integers(len(data))), int(rng.integers(1, 100))
    match rng.integers(6):
        case 0:
            return data[:at]
        case 1:
            return data[at + 1 :]
        case 2:
            return data[:at] + data[at + size :]
        case 3:
            return data[:at] + rng.bytes(size) + data[at:]
        case 4:
            return data[:at] + rng.bytes(1) + data[at + 1 :]
    at = 4 * int(rng.integers(2, 12))
    return data[:at] + struct.pack("<I", rng.choice([0, 2**32 - 1, 500_000, 64])) + data[at + 4 :]


@pytest.mark.parametrize(("seed", "name"), list(enumerate(FIRMWARE)))
def test_every_undamaged_packet_is_recovered_however_the_bytes_arrive(seed, name):
    rng, (write, expected) = np.random.default_rng(seed), FIRMWARE[name]
    for _ in range(40):
        is_sound = rng.random(30) < 0.6
        parts = [write(1000 + i) if ok else damage(write(7), rng) for i, ok in enumerate(is_sound)]
        data = b"".join(parts)
        packets, losses = parse(data)
        assert parse(data, rng.integers(len(data), size=300).tolist()) == (packets, losses)
        sound = [packet for packet in packets if 1000 <= packet.number < 1030]
        assert [packet.number - 1000 for packet in sound] == np.flatnonzero(is_sound).tolist()
        np.testing.assert_allclose(decode(sound, 0.356).points, expected * len(sound), atol=1e-4)
        assert len(decode(packets).lengths) == len(packets)


def test_a_packet_cut_anywhere_before_its_padding_gives_no_points():
    first, second = floats(1, POINTS * 2), floats(2, POINTS)  # The first has 136 bytes of 160.
    for cut in range(len(first)):
        numbers = [packet.number for packet in parse(first[:cut] + second)[0]]
        assert numbers == ([1, 2] if cut >= 136 else [2])


def test_memory_is_bounded_whatever_a_header_claims():
    parser, filler = PacketParser(), bytes(1 << 16)
    tracemalloc.start()
    for length in (2**32 - 1, 2**31, 500_000):
        parser.feed(wire.MAGIC + struct.pack("<8I", wire.SDK3, length, 0xA6843, 1, 0, 9, 1, 0))
        for _ in range(100):
            parser.feed(filler)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20
    assert len(parser.feed(floats(1, POINTS))) == 1


def test_pieces_are_joined_in_numeric_order(tmp_path):
    data = b"".join(floats(n, POINTS) for n in range(12))
    for i in range(12):
        (tmp_path / f"pHistBytes_{i + 1}.bin").write_bytes(data[100 * i : 100 * (i + 1)])
    recording = data_pipeline.read(tmp_path)
    assert (recording.frame_numbers.tolist(), recording.losses) == (list(range(12)), {})


def test_a_csv_of_packets_one_byte_short(tmp_path):
    parts = [floats(n, POINTS[:1])[: 50 if n == 2 else -1] for n in range(5)]
    lines = [f'{1.7e9 + n / 25:.9f},"{str(list(part))[1:-1]}"' for n, part in enumerate(parts)]
    (tmp_path / "log.csv").write_text("\n".join(["Timestamp,RawData", *lines]))
    recording = data_pipeline.read(tmp_path / "log.csv")
    np.testing.assert_allclose(recording.points, POINTS[:1] * 4)
    np.testing.assert_allclose(recording.time_s, [0, 0.04, 0.12, 0.16], atol=1e-5)
    assert recording.losses == {"damaged packets": 1, "skipped bytes": 50}
    (tmp_path / "log.csv").write_text('Timestamp,RawData\n1,"2, 1, 400"')
    with pytest.raises(InputError, match="line 2: RawData"):
        data_pipeline.read(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no whole TI packet"),
        (bytes(range(256)) * 9, "Raw ADC"),
        (wire.MAGIC + struct.pack("<10IHH", wire.SDK2, 0xA1642, 5, 52, *[0] * 8), "52-byte"),
        (floats(1, POINTS) + FIRMWARE["16xx"][0](2), "mixes"),
    ],
    ids=["empty", "other", "oldest", "mixed"],
)
def test_faults_are_named(read, data, message):
    with pytest.raises(InputError, match=f"capture.dat.*{message}"):
        read(data)
