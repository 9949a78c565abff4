import math

import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures.formats import find_captures
from data_pipeline.errors import InputError
from data_pipeline.io.tables import read_table
from tests.data_pipeline.captures.test_ros import dump
from tests.support.wire import floats

FRAMES = [
    [[0.5, 2.0, -0.25, 0.75, 12.5], [-1.0, 3.0, 0.5, -1.5, 20.5]],
    [],
    [[0.1, 1.5, 0.2, 0.5, 9.5]],
]
POINTS = [point for frame in FRAMES for point in frame]


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, name="log.csv", **options):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return data_pipeline.read(tmp_path / name, **options)

    return read_lines


def check(recording, lengths=(2, 0, 1)):
    np.testing.assert_allclose(recording.points, POINTS, atol=1e-6)
    assert (recording.lengths.tolist(), recording.losses) == (list(lengths), {})
    assert recording.time_s[-1] == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda values: str(np.array(values)).replace(" ", "\n ", 1),
        lambda values: repr(np.float32(values)),
        lambda values: str(list(np.float32(values))),
        lambda values: " ".join(map(str, values)),
    ],
)
def test_lists_in_cells(read, spell):
    cells = [",".join(f'"{spell([p[i] for p in frame])}"' for i in range(5)) for frame in FRAMES]
    check(read(["Time,x,y,z,doppler,snr", *(f"{n / 10},{row}" for n, row in enumerate(cells))]))
    check(read(["x,y,z,doppler,snr,note", *(f"{row},a" for row in cells)], frame_rate=10))


def test_lists_that_numpy_shortened_are_refused(read):
    with pytest.raises(InputError, match=r"line 2.*shortened"):
        read(["time,x,y,z", "0,[1 ... 2],[1 ... 2],[1 ... 2]"])


@pytest.mark.parametrize("step", [1, -1], ids=["range first", "Doppler first"])
def test_points_among_tracks(read, step):
    lines = ["time,fN,type,posX,posY,posZ,velX,velY,velZ,accX,accY,accZ,tid"]
    for n, frame in enumerate(FRAMES):
        start = f"2030-01-01 10:00:00.{n}00000,{n + 1}"
        for *xyz, doppler, snr in frame:
            values = [0.1, 0.2, *[math.hypot(*xyz), doppler][::step], snr, *xyz]
            lines.append(f"{start},v6,{','.join(map(str, values))}")
        lines += [f"{start},v7,0.3,1.5,0,0,0.8,0,0,0,0,0", f'{start},v8,"[0, 0, 0]"']
    check(read(lines), (2, 1))
    with pytest.raises(InputError, match="mixes kinds of row"):
        read([line for line in lines if "v6" not in line])


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "units", ["-,ms,mm,mm,mm,cm/s,dB", "#,[msec],(Millimetres),[MM],mm,[cm/s],[dB]"]
)
def test_a_title_and_a_row_of_units(read, units, separator):
    head = ["FRAME,TIME,X,Y,Z,DOPPLER,SNR", units]
    rows = [
        f"{n},{100 * n},{1000 * x},{1000 * y},{1000 * z},{100 * doppler},{snr}"
        for n, frame in enumerate(FRAMES)
        for x, y, z, doppler, snr in frame
    ]
    lines = [line.replace(",", separator) for line in (*head, *rows[:2], "", *head, rows[2])]
    check(read(["Points in x y z of take 2", "", *lines]), (2, 1))


def test_a_row_of_units_in_any_table(tmp_path):
    for row, units in (("cm,s", ["cm", "s"]), ("-,-", ["", ""])):
        (tmp_path / "a.csv").write_text(f"a,b\n{row}\n1,1\n")
        table = read_table(tmp_path / "a.csv", "ab")
        assert (list(table.units.values()), table.lines.tolist()) == (units, [3])


def test_a_row_with_no_position_is_an_empty_frame(read):
    rows = [(n, *point) for n, frame in enumerate(FRAMES) for point in frame or [[""] * 5]]
    lines = [",".join(map(str, row)) for row in rows]
    check(read(["frame,x,y,z,doppler,snr", *lines], frame_rate=10))
    assert len(read(["frame,x,y,z,doppler,snr", lines[2]], frame_rate=10).points) == 0


def test_names_as_numpy_saves_them(read):
    rows = [" ".join(map(str, (n, *point))) for n, frame in enumerate(FRAMES) for point in frame]
    check(read(["# frame x y z doppler snr", *rows], frame_rate=10), (2, 1))


def in_lines(data, spell):
    return [spell(at, data[at : at + 16]) for at in range(0, len(data), 16)]


@pytest.mark.parametrize(
    "spell",
    [
        lambda data: [data.hex(" ")],
        lambda data: ["Log of 12 May", data.hex().upper()],
        lambda data: [", ".join(f"0x{byte:02X}" for byte in data)],
        lambda data: in_lines(data, lambda at, part: f"[10:00:00.{at:03}] {part.hex(' ')}"),
        lambda data: in_lines(data, lambda at, part: f"{at:08x}: {part.hex(' ', 2)}  ab 12 ...."),
        lambda data: in_lines(data, lambda at, part: f"{at:08x}  {part.hex(' ')}  |ab 12 ..|"),
    ],
)
def test_packets_in_hex(read, tmp_path, spell):
    lines = spell(b"".join(floats(n, frame) for n, frame in enumerate(FRAMES)))
    for name in ("a.csv", "a.log", "a.txt"):
        recording = read(lines, name)
        np.testing.assert_allclose(recording.points, POINTS)
        assert recording.lengths.tolist() == [2, 0, 1]
    assert len(find_captures(tmp_path)) == 3


def test_a_csv_of_packets_in_hex_under_a_row_of_units(read):
    rows = [f"{100 * n};{floats(n, frame).hex()}" for n, frame in enumerate(FRAMES)]
    check(read(["TIMESTAMP;RAWDATA", "ms;bytes", *rows]))


def test_dumps_that_overlap(read):
    messages = [(point, 50 * frame) for frame in range(6) for point in range(2)]
    recording = read([dump(*messages[:9], *messages[5:])], "a.txt")
    assert (recording.lengths.tolist(), recording.losses) == ([2] * 6, {"repeated messages": 4})
    np.testing.assert_allclose(recording.time_s, np.arange(6) / 20, atol=1e-6)
