from dataclasses import replace

import numpy as np
import pytest
from scipy import io

from data_pipeline.calibration.channels import read_corrections
from data_pipeline.signal import cfar
from data_pipeline.signal.capture import RawOptions, open_capture
from data_pipeline.signal.echoes import render
from data_pipeline.signal.maps import Mapper
from data_pipeline.signal.points import Detection, Detector
from data_pipeline.signal.spectra import RangeDoppler, Tapers
from data_pipeline.signal.writing import write_capture
from tests.support.adc import CASCADE, C, Sensor, at

FOUR_LANES = Sensor("iwr1443", lanes=4)
LAYOUTS = {
    "two lanes": Sensor(),
    "two lanes, Q first": Sensor(q_first=True),
    "two lanes, real": Sensor(real=True, samples=128, ksps=4000),
    "two lanes, 12 bits": Sensor(bits=12),
    "two lanes, two receivers": Sensor("iwr1642", tx=(0,), rx=(1, 2)),
    "four lanes": FOUR_LANES,
    "four lanes, Q first, 14 bits": replace(FOUR_LANES, q_first=True, bits=14),
    "four lanes, real": replace(FOUR_LANES, real=True, samples=128, ksps=4000),
    "four lanes, three receivers": replace(FOUR_LANES, rx=(1, 2, 3)),
    "iwr1642": Sensor("iwr1642", tx=(0, 1)),
    "iwr6843isk": Sensor("iwr6843isk", tx=(0, 1, 2), ghz=60),
    "iwr6843aop": Sensor("iwr6843aop", tx=(0, 1, 2), ghz=60),
    "iwr6843ods": Sensor("iwr6843ods", tx=(0, 1, 2), ghz=60),
    "cascade": CASCADE,
    "cascade, Q first": replace(CASCADE, q_first=True),
    "cascade, real": replace(CASCADE, real=True, samples=128, ksps=4000),
    "cascade, fired forwards": replace(CASCADE, tx=tuple(range(12))),
}


def opened(sensor, folder, frames, settings="cfg"):
    path = sensor.write(folder, frames, settings)
    return open_capture(path, RawOptions(board=sensor.board))


@pytest.mark.parametrize("settings", ["cfg", "json"])
@pytest.mark.parametrize("sensor", LAYOUTS.values(), ids=LAYOUTS)
def test_reflectors_come_back_within_one_cell(sensor, settings, tmp_path):
    cell = sensor.doppler_cell
    truth = [at(1.52, -31, 2.3 * cell, up_degrees=9), at(3.3, 12.4, -2.8 * cell, up_degrees=-14)]
    frames = [sensor.echoes([], seed=1), sensor.echoes(truth)]
    capture = opened(sensor, tmp_path, frames, settings)

    whole = np.rint(frames[1].real) + (0 if sensor.real else 1j * np.rint(frames[1].imag))
    by_channel = whole.reshape(sensor.loops, -1, sensor.samples).swapaxes(0, 1)
    np.testing.assert_array_equal(capture.cube(1), by_channel)

    detector = Detector(capture.radar, Detection(peaks_only=True))
    points = detector(capture.cube(1, detector.channels))
    assert len(points) == 2
    has_height = np.ptp(sensor.antennas()[1]) > 0
    for found, (*place, speed, _) in zip(points[points[:, 1].argsort()], truth, strict=True):
        metres, true_metres = np.linalg.norm(found[:3]), np.linalg.norm(place)
        assert abs(metres - true_metres) < sensor.range_cell
        assert abs(found[3] - speed) < cell
        # One cell of a 256-point FFT, which is finer than any of these arrays' beams.
        assert abs(found[0] / metres - place[0] / true_metres) < 2 / 256
        assert abs(found[2] / metres - has_height * place[2] / true_metres) < 0.04


@pytest.mark.parametrize("sensor", LAYOUTS.values(), ids=LAYOUTS)
def test_the_polar_map_peaks_within_one_cell(sensor, tmp_path):
    capture = opened(sensor, tmp_path, [sensor.echoes([at(2.9, -23, 2.2 * sensor.doppler_cell)])])
    mapper = Mapper(capture.radar)
    polar = np.fft.fftshift(mapper.polar(capture.cube(0, mapper.channels)), axes=0)
    angle, distance = np.unravel_index(polar.argmax(), polar.shape)
    spacing = C / 76.8e9 / 2 / sensor.wavelength if sensor.board == "cascade" else 0.5
    assert abs(angle - len(polar) * (0.5 + spacing * np.sin(np.radians(-23)))) < 1
    assert abs(distance - 2.9 / sensor.range_cell) < 1


def valley_db(degrees_apart, tapers, folder):
    """How far the Cartesian map falls between two reflectors 5 m straight ahead."""
    pair = [at(5, -degrees_apart / 2, 0.9), at(5, degrees_apart / 2, -0.5)]
    sensor = replace(CASCADE, loops=16)
    capture = opened(sensor, folder, [sensor.echoes(pair)])
    mapper = Mapper(capture.radar, tapers=tapers)
    row = np.nan_to_num(mapper(capture.cube(0, mapper.channels))[96])
    first, second = (round((x + 1) * 128 / 5 - 0.5) for x, *_ in pair)
    assert row.max() == row[first - 1 : second + 2].max()
    return 20 * np.log10(min(row[first], row[second]) / row[first + 1 : second].min())


def test_the_cascade_separates_two_degrees_with_no_window(tmp_path):
    assert valley_db(2, Tapers(angle=False), tmp_path) > 3


def test_the_cascade_separates_four_degrees_with_a_hann_window(tmp_path):
    assert valley_db(4, Tapers(angle=True), tmp_path) > 6


def test_a_hann_window_is_too_wide_for_two_degrees(tmp_path):
    assert valley_db(2, Tapers(angle=True), tmp_path) < 1


@pytest.mark.parametrize("is_hann", [True, False])
@pytest.mark.parametrize(
    ("sensor", "frames", "rate"),
    [
        (Sensor(tx=(0,), rx=(0,), loops=128, samples=128), 20, 1e-3),
        (Sensor(loops=64), 12, 1e-2),
        (Sensor(loops=64, samples=96), 40, 1e-3),
        (replace(CASCADE, loops=32), 4, 3e-2),
    ],
    ids=["one channel", "12 channels", "12 channels, rarer", "134 channels"],
)
def test_cfar_holds_its_false_alarm_rate(sensor, frames, rate, is_hann, tmp_path):
    noise = [sensor.echoes([], noise=20, seed=seed) for seed in range(frames)]
    capture = opened(sensor, tmp_path, noise)
    channels = capture.radar.distinct_channels()
    spectra = RangeDoppler(capture.radar, channels, Tapers(is_hann, is_hann), remove_static=True)
    alarms = 0
    for number in range(frames):
        power = (np.abs(spectra(capture.cube(number, channels))) ** 2).sum(axis=0)
        alarms += cfar.detect(power, len(channels), rate)[0].sum()
    expected = rate * frames * (sensor.loops - 1) * sensor.samples
    assert expected > 200
    assert alarms == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("rate", [1e-2, 1e-5, 1e-12])
@pytest.mark.parametrize("side", [3, 8])
def test_the_threshold_for_one_channel_is_rohlings(side, rate):
    cells = 2 * side - np.arange(side + 1)
    assert np.prod(cells / (cells + cfar.factor(1, side, rate))) == pytest.approx(rate, rel=0.01)


def test_a_strong_reflector_leaves_no_sidelobes_and_hides_no_neighbour(tmp_path):
    sensor = Sensor()
    speed = 3.5 * sensor.doppler_cell
    truth = [at(2.0, 0, speed, 20_000), at(3.1, 20, speed, 50), at(4, -20, 0, 5000)]
    capture = opened(sensor, tmp_path, [sensor.echoes(truth)])
    detector = Detector(capture.radar)
    points = detector(capture.cube(0, detector.channels))
    off = np.abs(np.linalg.norm(points[:, :3], axis=1)[:, None] - [2.0, 3.1])
    assert (off.min(axis=1) < 2 * sensor.range_cell).all()  # And none of the still one.
    assert (off.min(axis=0) < sensor.range_cell).all()
    assert (np.abs(points[:, 3] - speed) < 2 * sensor.doppler_cell).all()
    strong = points[off[:, 0] < 0.5]
    assert np.abs(strong[:, [0, 2]]).max() < 0.02  # In the neighbouring Doppler cells too.


@pytest.mark.parametrize("is_hann", [False, True])
def test_the_real_frame_gives_numpys_range_doppler_map(real_data, is_hann, tmp_path):
    stored = np.load(real_data / "ti_adc/doppler_example_1.npy")  # [loop, antenna, sample]
    real, imaginary = (part.astype(np.uint16).view(np.int16) for part in (stored.real, stored.imag))
    samples = real + 1j * imaginary
    samples = tapered = samples.reshape(128, 2, 4, 128)
    if is_hann:
        tapered = samples * np.hanning(257)[1::2] * np.hanning(513)[1::2].reshape(128, 2, 1, 1)
    expected = np.abs(np.fft.fft2(tapered, axes=(0, 3))).sum(axis=(1, 2))

    sensor = Sensor("iwr1642", tx=(0, 1), loops=128, samples=128, slope=60, ksps=2500, ramp=62)
    capture = opened(sensor, tmp_path, [samples])
    spectra = RangeDoppler(capture.radar, np.arange(8), Tapers(is_hann, is_hann))(capture.cube(0))

    np.testing.assert_allclose(np.abs(spectra).sum(axis=0), expected, rtol=1e-4)
    assert not any("swapped" in note for note in capture.notes)


def test_tis_calibration_file_refocuses_a_cascade(tmp_path):
    extra_m = np.random.default_rng(0).uniform(0, 0.25, (12, 16))  # By slot.
    # Another profile, whose first sample is at the same frequency.
    measured = replace(CASCADE, slope=30, samples=128, ksps=4000, ghz=77.12)
    spectra = np.fft.fft(measured.echoes([at(5, 0)], extra_m=extra_m)[0] * np.hanning(128), 640)
    bins = np.abs(spectra).argmax(axis=-1)
    peaks = np.take_along_axis(spectra, bins[..., None], -1)[..., 0]
    result = {"RangeMat": bins[::-1] + 1, "PeakValMat": peaks[::-1], "Rx_fft": spectra.T}
    params = {"Slope_MHzperus": 30, "Sampling_Rate_sps": 4e6}
    io.savemat(tmp_path / "board.mat", {"calibResult": result, "params": params})

    def peak(lengthened, calibrated):
        frame = CASCADE.echoes([at(3, 15)], extra_m=lengthened)
        capture = opened(CASCADE, tmp_path / "take", [frame])
        corrections = read_corrections(tmp_path / "board.mat", capture.radar)
        mapper = Mapper(capture.radar, corrections=corrections if calibrated else None)
        polar = mapper.polar(capture.cube(0, mapper.channels))
        return polar.max(), np.unravel_index(polar.argmax(), polar.shape)

    ideal, cell = peak(extra_m[0, 0], False)
    assert peak(extra_m, False)[0] < 0.4 * ideal
    assert peak(extra_m, True) == (pytest.approx(ideal, rel=0.02), cell)


@pytest.mark.parametrize("name", ["two lanes", "four lanes, real", "iwr6843aop", "cascade"])
def test_rendered_and_written_echoes_match_the_independent_ones(name, tmp_path):
    sensor = LAYOUTS[name]
    *place, speed, amplitude = at(2.5, 10, 0.4, 1000, up_degrees=-8)
    theirs = opened(sensor, tmp_path / "theirs", [sensor.echoes([(*place, speed, amplitude)])])
    places = np.array([place, (0, -2, 0), (0, 50, 0)])  # Behind, and out of range.
    cube = render(theirs.radar, places, speed * places / 2.5, np.full(3, amplitude))
    write_capture(tmp_path / "ours", theirs.radar, [cube, cube])

    ours = open_capture(tmp_path / "ours")
    assert (ours.frames, ours.radar.board) == (2, theirs.radar.board)
    a, b = (np.fft.fft(c)[..., :64] for c in (ours.cube(1), theirs.cube(0)))
    assert abs(np.vdot(a, b)) / np.vdot(b, b).real == pytest.approx(1, abs=0.02)
