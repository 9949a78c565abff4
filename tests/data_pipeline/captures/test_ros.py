import math
import re
import struct

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import data_pipeline
from data_pipeline.errors import InputError

CLOUD, SCAN = "sensor_msgs/msg/PointCloud2", "ti_mmwave_rospkg/msg/RadarScan"
SCAN_DEFINITION = """std_msgs/Header header
uint16 point_id
float32 x
float32 y
float32 z
float32 range
float32 velocity
uint16 doppler_bin
float32 bearing
float32 intensity"""
TI_FIELDS = {"x": 0, "y": 4, "z": 8, "intensity": 16, "velocity": 20}
POINT = [-0.5, 2, 0.25, -1, 12.3]  # Ahead and to the left.


def write_bag(path, topics, fields=TI_FIELDS, strength=12.3, stamp=lambda i: 0):
    """Five frames at 20 Hz. Frame i has i clouds' points, or two scans."""
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(SCAN_DEFINITION, SCAN))
    types, serialize = store.types, store.serialize_ros1 if is_ros1 else store.serialize_cdr
    storage = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    bag = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    )
    layout = [types["sensor_msgs/msg/PointField"](name, at, 7, 1) for name, at in fields.items()]
    with bag:
        for topic, kind in topics.items():
            connection = bag.add_connection(topic, kind, typestore=store)
            for i in range(5):
                time = types["builtin_interfaces/msg/Time"](0, stamp(i))
                header = types["std_msgs/msg/Header"](*[i][:is_ros1], time, "")
                data = np.frombuffer(struct.pack("<3f4x2f8x", 2, 0.5, 0.25, strength, -1) * i, "u1")
                messages = [types[CLOUD](header, 1, i, layout, False, 32, 32 * i, data, True)]
                if kind == SCAN:
                    values = (2, 0.5, 0.25, 0, -1, 0, 0, strength)
                    messages = [types[SCAN](header, point_id, *values) for point_id in (1, 3)]
                for j, message in enumerate(messages):
                    bag.write(connection, 10**18 + i * 50_000_000 + j, serialize(message, kind))
    return path


def test_the_real_bag_matches_its_bytes(real_data):
    path = real_data / "ti_rosbag/demo_ti_mmwave_rospkg_format.bag"
    data, clouds = path.read_bytes(), []
    # A cloud's last field, then its byte order and point step; its row step and data follow.
    for match in re.finditer(re.escape(b"velocity" + struct.pack("<IBIBI", 20, 7, 1, 0, 32)), data):
        size = struct.unpack_from("<II", data, match.end())[1]
        clouds.append(np.frombuffer(data, "<f4", size // 4, match.end() + 8).reshape(-1, 8))
    recording = data_pipeline.read(path)
    assert len(recording) == 412
    assert recording.lengths.tolist() == [len(cloud) for cloud in clouds]
    expected = np.concatenate(clouds)[:, [1, 0, 2, 5, 4]] * (-1, 1, 1, 1, 1)
    np.testing.assert_array_equal(recording.points, expected)
    assert (recording.format, recording.intensity, recording.losses) == ("rosbag", "db", {})
    assert recording.frame_rate == pytest.approx(411 / recording.time_s[-1], rel=0.01)
    assert recording.frame_rate == pytest.approx(10.2, abs=0.1)


@pytest.mark.parametrize("name", ["a.bag", "sqlite", "mcap"])
def test_clouds_from_each_kind_of_bag(tmp_path, name):
    topics = {"/lidar": CLOUD, "/ti_mmwave/radar_scan_pcl": CLOUD, "/ti_mmwave/radar_scan": SCAN}
    path = write_bag(tmp_path / name, topics)
    for source in [path, *path.glob("*.db3"), *path.glob("*.mcap")]:
        recording = data_pipeline.read(source)
        assert recording.lengths.tolist() == [0, 1, 2, 3, 4]
        np.testing.assert_allclose(recording.points, [POINT] * 10)
        np.testing.assert_allclose(recording.time_s, np.arange(5) / 20, atol=1e-6)
    scans = data_pipeline.read(path, topic="ti_mmwave/radar_scan")
    assert scans.lengths.tolist() == [2] * 5
    np.testing.assert_allclose(scans.points, [POINT] * 10)


def test_stamps_are_used_only_if_they_keep_pace(tmp_path):
    for step, rate in [(40_000_000, 25), (1000, 20)]:
        path = write_bag(tmp_path / f"{step}.bag", {"/a": CLOUD}, stamp=lambda i, s=step: i * s)
        assert data_pipeline.read(path).frame_rate == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(
    ("strength", "options", "expected", "kind"),
    [
        (10 * math.log10(1183), {}, 1182, "linear"),
        (200.04, {}, 23.011, "db"),
        (10, {"intensity": "ratio"}, 10, "db"),
        (0, {}, -1, None),
    ],
)
def test_the_scale_of_intensity(tmp_path, strength, options, expected, kind):
    path = write_bag(tmp_path / "a.bag", {"/a": CLOUD}, strength=strength)
    recording = data_pipeline.read(path, **options)
    assert (recording.points[0, -1], recording.intensity) == (pytest.approx(expected, 1e-4), kind)


def test_other_drivers_fields(tmp_path):
    rio = {"x": 0, "y": 4, "z": 8, "snr_db": 16, "v_doppler_mps": 20}
    recording = data_pipeline.read(write_bag(tmp_path / "rio.bag", {"/a": CLOUD}, rio))
    np.testing.assert_allclose(recording.points[0], POINT)
    old = write_bag(tmp_path / "old.bag", {"/a": CLOUD}, {"x": 0, "y": 4, "z": 8, "intensity": 16})
    assert data_pipeline.read(old).channels == ("x", "y", "z", "intensity")


def test_faults_of_bags_are_named(tmp_path):
    path = write_bag(tmp_path / "a.bag", {"/radar_0": CLOUD, "/radar_1": CLOUD})
    for options in ({}, {"topic": "/radar"}):
        with pytest.raises(InputError, match="--topic: /radar_0, /radar_1"):
            data_pipeline.read(path, **options)
    for size in (0, 20, path.stat().st_size // 2):
        (tmp_path / "cut.bag").write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match=r"cut\.bag: is cut off"):
            data_pipeline.read(tmp_path / "cut.bag")
    with pytest.raises(InputError, match="cloud 2: its fields do not fit"):
        data_pipeline.read(write_bag(tmp_path / "b.bag", {"/a": CLOUD}, TI_FIELDS | {"x": 30}))


def write_clouds(path, clouds):
    """At 10 Hz, with x, y and z as they are given."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    types = store.types
    layout = [types["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate("xyz")]
    with rosbag2.Writer(path, version=9) as bag:
        connection = bag.add_connection("/radar", CLOUD, typestore=store)
        for i, cloud in enumerate(clouds):
            header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
            data = np.frombuffer(cloud.astype("<f4").tobytes(), "u1")
            message = types[CLOUD](header, 1, len(cloud), layout, False, 12, len(data), data, True)
            bag.write(connection, 10**18 + i * 10**8, store.serialize_cdr(message, CLOUD))
    return path


def test_a_driver_that_keeps_the_axes_of_ti(tmp_path):
    ahead = np.random.default_rng(0).normal((0, 3, 0), (0.1, 0.1, 0.4), (20, 12, 3))
    recording = data_pipeline.read(write_clouds(tmp_path / "ahead", ahead))
    np.testing.assert_allclose(recording.points, ahead.reshape(-1, 3), atol=1e-6)
    assert "TI's axes" in recording.notes[-1]

    # This could also be someone far to the left, so it is not corrected.
    right = ahead + np.array([0.4, 0, 0])
    with pytest.raises(InputError, match="--axes right,ahead,up"):
        data_pipeline.read(write_clouds(tmp_path / "right", right))
    recording = data_pipeline.read(tmp_path / "right", axes="right,ahead,up")
    np.testing.assert_allclose(recording.points, right.reshape(-1, 3), atol=1e-6)
    kept = data_pipeline.read(tmp_path / "right", as_is=True)
    np.testing.assert_allclose(kept.points[:, 0], -right[..., 1].ravel(), atol=1e-6)


def test_a_bag_takes_a_unit(tmp_path):
    path = write_clouds(tmp_path / "cm", np.tile([200, 50, 25], (5, 2, 1)))
    with pytest.raises(InputError, match="--unit cm"):
        data_pipeline.read(path)
    np.testing.assert_allclose(data_pipeline.read(path, unit="cm").points, [POINT[:3]] * 10)


@pytest.mark.parametrize("name", ["___20_walk_8.txt", "__20_squats_7.txt"])
def test_real_dumps_agree_with_their_own_bearings(real_data, name):
    text = (real_data / "radhar" / name).read_text()
    recording = data_pipeline.read(real_data / "radhar" / name)

    def column(key):
        return np.array(re.findall(rf"^{key}: (.*)", text, re.MULTILINE), float)

    x, y, z, doppler, peak = recording.points.T
    assert len(recording) == text.count("point_id: 0\n")
    np.testing.assert_allclose(-np.degrees(np.arctan2(x, y))[y > 0], column("bearing")[y > 0], 1e-4)
    np.testing.assert_allclose(
        [y, z, doppler], [column(key) for key in ("x", "z", "velocity")], 1e-6
    )
    np.testing.assert_allclose(10 * np.log10(peak + 1), column("intensity"), 1e-6)
    assert (recording.format, recording.intensity, recording.losses) == ("radhar", "linear", {})
    assert recording.frame_rate == pytest.approx(30, abs=0.2)
    np.testing.assert_allclose(np.diff(recording.time_s), 1 / 30, atol=0.001)


def dump(*messages):
    return "".join(
        f"header: \n  seq: 1\n  stamp: \n    secs: 1561682084\n    nsecs: {ms * 10**6:9}\n"
        f"point_id: {point_id}\nx: 2.0\ny: 0.5\nz: 0.25\nvelocity: -1.0\nintensity: 12.3\n---\n"
        for point_id, ms in messages
    )


def test_a_dump_with_skipped_ids_and_cut_ends(tmp_path):
    text = dump((9, 0), (0, 50), (1, 50), (4, 100), (6, 100), (2, 150), (3, 150))
    (tmp_path / "a.txt").write_text(text[text.index("y: ") : -7])
    recording = data_pipeline.read(tmp_path / "a.txt")
    assert (recording.lengths.tolist(), recording.losses) == ([2, 2, 1], {"incomplete messages": 2})
    np.testing.assert_allclose(recording.points, [POINT] * 5)
    (tmp_path / "a.txt").write_text(text.replace("2.0", "far"))
    with pytest.raises(InputError, match=r"a\.txt, line 7: x is 'far'"):
        data_pipeline.read(tmp_path / "a.txt")


def test_rostopic_csv_has_ros_axes(tmp_path):
    names = ["header.seq", "point_id", "x", "y", "z", "velocity", "intensity"]
    rows = [f"{16 * 10**17 + i // 2 * 10**8},{i},{i % 2},2,0.5,0.25,-1,12.3" for i in range(6)]
    (tmp_path / "a.csv").write_text("\n".join([",field.".join(["%time", *names]), *rows]))
    recording = data_pipeline.read(tmp_path / "a.csv")
    np.testing.assert_allclose(recording.points, [POINT] * 6)
    assert (len(recording), recording.frame_rate) == (3, pytest.approx(10, rel=1e-4))


@pytest.mark.parametrize("options", [{}, {"frame_rate": 10}])
def test_a_pause_is_kept_whether_or_not_the_rate_is_given(tmp_path, options):
    names, tenths = ["point_id", "x", "y", "z", "velocity", "intensity"], [0, 1, 2, 83, 84, 85]
    rows = [f"{16 * 10**17 + tenth * 10**8},0,2,0.5,0.25,-1,12.3" for tenth in tenths]
    (tmp_path / "a.csv").write_text("\n".join([",field.".join(["%time", *names]), *rows]))
    recording = data_pipeline.read(tmp_path / "a.csv", **options)
    np.testing.assert_allclose(10 * recording.time_s, tenths, atol=0.01)
