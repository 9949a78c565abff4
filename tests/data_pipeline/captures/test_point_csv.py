import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError

HEADER = "Frame #,# Obj,X,Y,Z,Doppler,Intensity,Abs Time\n"
ROWS = [
    "748,2,0.5,1.25,-0.25,0.356,7,1.6173e+09\n",
    "748,2,0,2,0.125,-0.356,9,1.6173e+09\n",
    "750,1,-1,3,0,0,12,1.6173e+09\n",
]
CLEAN = HEADER + "".join(ROWS)
POINTS = [[0.5, 1.25, -0.25, 0.356, 7], [0, 2, 0.125, -0.356, 9], [-1, 3, 0, 0, 12]]


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "capture.csv").write_bytes(text.encode(encoding))
        return data_pipeline.read(tmp_path / "capture.csv", **options)

    return read_text


def timed(times, numbers=None):
    numbers = numbers or range(len(times))
    return HEADER + "".join(f"{n},1,0,2,0,0,5,{t}\n" for n, t in zip(numbers, times, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.upper().rstrip(),
        "Living room, take 2\n\n" + CLEAN + "\n,,,,,,,\n",
        HEADER + ROWS[0] + ROWS[1] + HEADER + ROWS[2],
        "".join(",".join(reversed(line.split(","))) + "\n" for line in CLEAN.splitlines()),
        CLEAN.replace("X,", "x [cm],").replace("2,0.5,", "2,50,").replace("1,-1,", "1,-100,"),
    ],
)
def test_files_as_people_save_them_give_the_same_frames(read, text):
    recording = read(text)
    np.testing.assert_allclose(recording.points, POINTS)
    assert recording.frame_numbers.tolist() == [748, 750]
    assert recording.lengths.tolist() == [2, 1]
    assert recording.time_s.tolist() == [0, 0.2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("".join(ROWS), "no header row"),
        (CLEAN.replace("Z,", "Height,"), "names Z"),
        (HEADER, "no rows"),
        (CLEAN[:-20], "line 4.*cut off"),
        (CLEAN.replace("1.25", "far"), "line 2: Y is 'far'"),
        (CLEAN.replace("1.25", ""), "line 2: Y is ''"),
        (CLEAN.replace("1.25", "1,25"), "line 2: has 9 fields"),
        (CLEAN.replace("750", "#N/A"), "line 4: Frame # is '#N/A'"),
        (CLEAN.replace("750", "750.5"), "line 4: Frame # is 750.5"),
        (CLEAN.replace("X,", "X [ft],"), "'ft'"),
        (CLEAN.replace("# Obj", "X"), "2 columns named X"),
        (HEADER + "1,1,100,2000,300,0,5,0\n", "not in metres"),
        (timed([0] * 9, [1, 2, 3] * 3), "not in frame order"),
        (timed([5, 5, 6, 6]), "--frame_rate"),
        (timed([1000, 1100, 1200]), "--frame_rate"),
        ("frame,x,y,z\n1,0,2,0\n", "--frame_rate"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=f"capture.csv.*{message}"):
        read(text)


def test_other_encodings_are_refused(read):
    with pytest.raises(InputError, match="UTF-8"):
        read(CLEAN, "utf-16")


def test_a_running_clock_sets_the_rate_unless_one_is_given(read):
    text = timed([100.0, 100.05, 100.15], [1, 2, 4])
    assert read(text).frame_rate == pytest.approx(20)
    np.testing.assert_allclose(read(text).time_s, [0, 0.05, 0.15])
    np.testing.assert_allclose(read(text, frame_rate=5).time_s, [0, 0.2, 0.6])
    assert read(timed(["noon", ""]), frame_rate=5).time_s.tolist() == [0, 0.2]


def test_a_restarted_counter_is_a_pause(read):
    recording = read(timed([0] * 20, [*range(100, 110), *range(10)]))
    np.testing.assert_allclose(np.diff(recording.time_s), [0.1] * 9 + [10] + [0.1] * 9)


def test_a_last_frame_cut_between_lines_is_reported(read):
    recording = read(CLEAN.replace("750,1", "750,3"))
    assert len(recording) == 2
    assert "1 of 3 points" in recording.notes[0]


@pytest.mark.parametrize(
    ("header", "row", "options", "strength"),
    [
        (
            "Frame #,# Obj,X,Y,Z,Doppler,Intensity,y,m,d,h,m,s",
            "{n},2,0.5,2,-1,0.25,301,2019,7,11,20,32,{t}",
            {},
            (301, "linear"),
        ),
        (
            "frame #,# obj,x,y,z,doppler,,y,m,d,h,m,s",
            "{n},2,0.5,2,-1,0.25,301,2019,7,11,20,32,{t}",
            {},
            (301, "linear"),
        ),
        (
            "frame,DetObj#,x,y,z,v,snr,noise",
            "{n},0,0.5,2,-1,0.25,75,477",
            {"frame_rate": 20},
            (7.5, "db"),
        ),
        (
            "timestamp,frame,DetObj#,x,y,z,v,snr,noise",
            "2025-05-07 10:00:0{t},{n},0,0.5,2,-1,0.25,301,477",
            {},
            (30.1, "db"),
        ),
        (
            "Frame,Timestamp,X [m],Y [m],Z [m],Doppler [m/s]",
            "{n},170000000{t},0.5,2,-1,0.25",
            {},
            (),
        ),
        (
            "frame_number,timestamp,x,y,z,doppler,snr",
            "{n},{ms},0.5,2,-1,0.25,12.5",
            {},
            (12.5, "db"),
        ),
        ("time_s,x_mm,y_mm,z_mm,doppler_mps,snr_db", "{t},500,2000,-1000,0.25,90", {}, (90, "db")),
        (
            "frame,time,x,y,z,doppler,snr",
            "{n},12:00:0{t},50,200,-100,0.25,10",
            {"unit": "cm", "intensity": "tenth_db"},
            (1, "db"),
        ),
        (
            "",
            "{n},0.5,2,-1,0.25,301,{ms}",
            {"columns": "frame,x,y,z,doppler,intensity,time"},
            (301, "linear"),
        ),
    ],
)
def test_other_loggers_give_the_same_frames(read, header, row, options, strength):
    rows = [row.format(n=n, t=n / 20, ms=17 * 10**11 + 50 * n) for n in (0, 0, 1, 1, 2, 2)]
    recording = read("\n".join([header, *rows]), **options)
    np.testing.assert_allclose(recording.points, [[0.5, 2, -1, 0.25, *strength[:1]]] * 6)
    np.testing.assert_allclose(recording.time_s, [0, 0.05, 0.1], atol=1e-6)
    assert recording.intensity == (strength[1] if strength else None)


def test_blocks_after_a_line_of_text(read):
    block = "Time: 10:00:01, Frame: {}, Points: 2\nX,Y,Z,Doppler,SNR,Noise,TrackIndex\n"
    text = "".join(block.format(n) + "0.5,2,-1,0.25,12.5,40,255\n" * 2 for n in (7, 9))
    recording = read(text, frame_rate=10)
    assert (recording.frame_numbers.tolist(), recording.lengths.tolist()) == ([7, 9], [2, 2])
    with pytest.raises(InputError, match=r"line 8.*cut off"):
        read(text[:-9], frame_rate=10)


def test_an_ambiguous_file_names_the_flag_that_settles_it(read):
    with pytest.raises(InputError, match="--columns"):
        read("".join(ROWS))
    with pytest.raises(InputError, match="line 1: has 8 fields, and --columns names 4"):
        read("".join(ROWS), columns="frame,x,y,z")
    with pytest.raises(InputError, match="--unit"):
        read(HEADER + "1,1,100,2000,300,0,5,0\n")
    with pytest.raises(InputError, match="--height"):
        read(CLEAN, tilt=10)


def test_a_row_of_totals_is_never_a_point(read):
    with pytest.raises(InputError, match=r"line 4.*not a time"):
        read("time,frame,x,y,z\n0,1,0,2,0\n0.1,2,0,2,0\nTotal,3,0,4,0\n", frame_rate=10)


def test_a_clock_of_whole_seconds_gives_the_rate_of_a_long_capture(read):
    recording = read(timed([(n + 7) // 20 for n in range(401)]))
    np.testing.assert_allclose(recording.time_s, np.arange(401) / 20, atol=1e-9)


def test_decibels_survive_writing(read, tmp_path):
    recording = read(CLEAN.replace("Intensity", "SNR"))
    point_csv.write(tmp_path / "copy.csv", recording)
    copy = data_pipeline.read(tmp_path / "copy.csv")
    assert (copy.intensity, copy.points.tolist()) == ("db", recording.points.tolist())


def test_the_real_capture_matches_numpy(mars_capture):
    recording = data_pipeline.read(mars_capture)
    rows = np.loadtxt(mars_capture, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(recording.points, rows[:, 2:7].astype("f"))
    np.testing.assert_array_equal(np.repeat(recording.lengths, recording.lengths), rows[:, 1])
    assert (len(recording), recording.frame_rate) == (1526, 10)


def test_one_value_that_is_no_number_costs_only_its_point(read):
    recording = read(CLEAN.replace("0.125", "nan"))
    np.testing.assert_allclose(recording.points, POINTS[::2], atol=1e-6)
    assert recording.losses == {"invalid points": 1}


def test_a_unit_of_doppler_that_is_stated_twice_counts_once(read):
    text = CLEAN.replace("Doppler", "Doppler [cm/s]").replace("0.356", "35.6")
    np.testing.assert_allclose(read(text, doppler_unit="cm/s").points, POINTS, atol=1e-6)
