"""Packet captures, written here byte by byte, and captures whose I and Q are swapped."""

import struct
from dataclasses import replace

import numpy as np
import pytest

import data_pipeline
from data_pipeline.errors import InputError
from data_pipeline.signal.capture import RawOptions, open_capture
from tests.support import w2b
from tests.support.adc import Sensor

SENSOR = Sensor()
FRAMES = [SENSOR.frame_bytes(SENSOR.echoes([(0, 1 + n / 4, 0, 0, 100)])) for n in range(4)]
SENT = b"".join(FRAMES)
PAYLOADS = [
    struct.pack("<I", n + 1) + at.to_bytes(6, "little") + SENT[at : at + 1456]
    for n, at in enumerate(range(0, len(SENT), 1456))
]
LINKS = {1: bytes(12) + b"\x08\x00", 113: bytes(14) + b"\x08\x00", 101: b""}


def datagram(payload, port=4098, link=1):
    ip = struct.pack(
        ">BxH4xBB2x4s4s", 0x45, 28 + len(payload), 64, 17, b"\xc0\0\2\1", b"\xc0\0\2\2"
    )
    return LINKS[link] + ip + struct.pack(">4H", 1024, port, 8 + len(payload), 0) + payload


def pcap(payloads, port=4098, link=1, others=()):
    packets = [*others, *(datagram(payload, port, link) for payload in payloads)]
    rows = (struct.pack("<4I", 0, 0, len(p), len(p)) + p for p in packets)
    return struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link) + b"".join(rows)


def pcapng(payloads):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<2I", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    head = block(0x0A0D0D0A, struct.pack("<I2Hq", 0x1A2B3C4D, 1, 0, -1))
    head += block(1, struct.pack("<2HI", 1, 0, 65535))
    packets = map(datagram, payloads)
    return head + b"".join(block(6, struct.pack("<12x2I", len(p), len(p)) + p) for p in packets)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="take.pcap"):
        (tmp_path / "radar.cfg").write_text(SENSOR.cfg())
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


SHUFFLED = [PAYLOADS[i] for i in np.random.default_rng(0).permutation(len(PAYLOADS))]
FORMS = {
    "take.pcap": pcap(PAYLOADS, others=[bytes(60), b"?", datagram(bytes(12), 4096)]),
    "take.pcapng": pcapng(PAYLOADS),
    "late_and_twice.pcap": pcap(SHUFFLED + PAYLOADS[:9]),
    "any_interface.bin": pcap(PAYLOADS, port=5000, link=113),
    "no_link.pcap": pcap(PAYLOADS, link=101),
    "from_a_socket.bin": b"".join(PAYLOADS),
}


@pytest.mark.parametrize("name", FORMS)
def test_packets_give_the_samples_that_were_sent(saved, name):
    capture = open_capture(saved(FORMS[name], name))
    assert [capture.read(n)[0] for n in range(capture.frames)] == FRAMES


@pytest.mark.parametrize(
    ("data", "kept"),
    [
        (pcap(PAYLOADS[:50] + PAYLOADS[51:]), [0, 2, 3]),
        (pcap(PAYLOADS[5:]), [1, 2, 3]),
        (pcap(PAYLOADS)[:-2000], [0, 1, 2]),
        (pcapng(PAYLOADS)[:-2000], [0, 1, 2]),
    ],
    ids=["lost", "started late", "killed", "pcapng killed"],
)
def test_frames_that_lost_packets_are_left_out_and_others_keep_their_times(saved, data, kept):
    path = saved(data)
    assert w2b(f"process {path} --static keep --peaks --out {path}.csv") == 0
    rows = np.loadtxt(f"{path}.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(rows[:, [3, 7]], [(1 + n / 4, n / 10) for n in kept], atol=0.05)
    assert "Left out 1 of 4 frames" in "".join(open_capture(path).notes)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pcap([*PAYLOADS, PAYLOADS[0][:10] + bytes(1456)]), "several recordings"),
        (pcap(PAYLOADS, others=[datagram(p, 4099) for p in PAYLOADS]), "2 DCA1000s"),
        (pcap([], others=[datagram(p)[:96] for p in PAYLOADS]), "no limit on a packet's length"),
        (pcap(PAYLOADS[::2]), "no frame .* with all of its packets"),
        (pcap([])[:10], "cut off"),
    ],
    ids=range(5),
)
def test_packets_that_give_no_one_stream_are_refused(saved, data, message):
    with pytest.raises(InputError, match=rf"take\.pcap: .*{message}"):
        open_capture(saved(data), RawOptions(partial=True))


def test_inspect_sends_packets_to_process(saved, capsys):
    assert w2b(f"inspect {saved(pcap(PAYLOADS))}") == 1
    assert "w2b process" in capsys.readouterr().err


@pytest.mark.parametrize("q_first", [False, True])
@pytest.mark.parametrize("leaks", [False, True])
def test_swapped_i_and_q_are_corrected_or_refused(tmp_path, capsys, q_first, leaks):
    sensor = replace(SENSOR, q_first=q_first)
    echoes = [(0.3, 2, 0.2, 0.7, 100), *[(0, 0.2, 0, 0, 500)] * leaks]
    path = sensor.write(tmp_path, [sensor.echoes(echoes)])
    (tmp_path / "radar.cfg").write_text(replace(sensor, q_first=not q_first).cfg())
    line, advice = f"process {path} --peaks --out {path}.csv", "qi" if q_first else "iq"
    if not leaks:
        assert w2b(line) == 1
        assert f"far away, give --iq_order {advice}" in capsys.readouterr().err
        line += f" --iq_order {advice}"
    assert w2b(line) == 0
    points = np.loadtxt(f"{path}.csv", delimiter=",", skiprows=1, ndmin=2)
    np.testing.assert_allclose(points[:, 2:5], [(0.3, 2, 0.2)] * len(points), atol=0.08)


def test_a_real_frame_whose_strongest_echo_is_far_is_left_alone(real_data, tmp_path):
    stored = np.load(real_data / "ti_adc/doppler_example_1.npy")
    i, q = (part.astype("u2").view("i2") for part in (stored.real, stored.imag))
    samples = (i + 1j * q).reshape(128, 2, 4, 128)
    sensor = Sensor("iwr1642", (0, 1), q_first=True, loops=128, samples=128, slope=60, ksps=2500)
    assert open_capture(sensor.write(tmp_path, [samples])).layout.q_first
    (tmp_path / "radar.cfg").write_text(replace(sensor, q_first=False).cfg())
    with pytest.raises(InputError, match="--iq_order qi"):
        open_capture(tmp_path)


def test_lanes_that_disagree_with_the_board_are_refused(tmp_path):
    path = SENSOR.write(tmp_path, [SENSOR.echoes([(0, 2, 0, 0, 100)])])
    (tmp_path / "radar.cfg").write_text(replace(SENSOR, lanes=4).cfg())
    line = f"process {path} --static keep --peaks --out {path}.csv"
    with pytest.raises(InputError, match="give --lanes 2"):
        open_capture(path)
    assert w2b(f"{line} --lanes 2") == 0
    assert data_pipeline.read(f"{path}.csv", 10).points[0, 1] == pytest.approx(2, abs=0.05)
