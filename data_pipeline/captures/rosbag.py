"""ROS 1 and ROS 2 bags, with a radar's `PointCloud2` or `RadarScan` messages."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from data_pipeline.captures.ros1_reader import ChunkwiseReader
from data_pipeline.captures.ros_points import SCAN_FIELDS, from_clouds, from_scans
from data_pipeline.captures.ti_points import in_batches
from data_pipeline.errors import InputError
from data_pipeline.io.progress import progress
from data_pipeline.io.spool import Array, Spool, blocks, count, mapped, steps
from data_pipeline.options import Options
from data_pipeline.records import XYZ, Recording

MAX_CLOUD_POINTS = 20_000_000
_CLOUD = "sensor_msgs/msg/PointCloud2"
_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
_FIELDS = {name: name for name in (*XYZ, "velocity", "intensity", "snr_db")}
_FIELDS |= {"v_doppler_mps": "velocity", "doppler": "velocity"}

Messages = Iterable[tuple[Any, float]]  # With the time at which each was recorded.


def read(path: Path, options: Options) -> Recording:
    try:
        # Bags from before ROS 2 Iron do not define their types.
        types = None if path.suffix == ".bag" else get_typestore(Stores.ROS2_HUMBLE)
        bag = AnyReader([path], default_typestore=types)
        if not bag.is2:
            bag.readers = [ChunkwiseReader(path)]
        with bag:
            connections = _choose(path, bag.connections, options.topic)
            if connections[0].msgtype not in bag.typestore.fielddefs:
                raise InputError(
                    f"{path}: does not define {connections[0].msgtype}. "
                    "Record the driver's PointCloud2 topic, radar_scan_pcl."
                )
            messages = (
                (bag.deserialize(data, connection.msgtype), nanoseconds * 1e-9)
                for connection, nanoseconds, data in bag.messages(connections)
            )
            reader = _read_clouds if connections[0].msgtype == _CLOUD else _read_scans
            total = sum(connection.msgcount for connection in connections)
            return reader(path, progress(messages, total, "messages", "Reading"), options)
    except InputError:
        raise
    except Exception as error:  # On damage, rosbags passes on whatever its back ends raise.
        raise InputError(
            f"{path}: is cut off, damaged or not a ROS bag ({str(error)[:200]}). "
            "Copy it again, or mend it with `rosbag reindex` or `ros2 bag reindex`."
        ) from error


def _choose(path: Path, connections: list[Connection], topic: str | None) -> list[Connection]:
    filled = [c for c in connections if c.msgcount]
    clouds = {c.topic for c in filled if c.msgtype == _CLOUD}
    scans = {c.topic for c in filled if "mmwave" in c.msgtype and c.msgtype.endswith("/RadarScan")}
    if not clouds | scans:
        topics = ", ".join(sorted({c.topic for c in filled})[:10]) or "none"
        raise InputError(
            f"{path}: has no PointCloud2 or RadarScan messages (its topics: {topics}). "
            "Record /ti_mmwave/radar_scan_pcl."
        )
    if topic is None:
        radars = {name for name in clouds if "radar" in name.lower() or "mmwave" in name.lower()}
        chosen = radars or scans or clouds
    else:
        chosen = {name for name in clouds | scans if name.lstrip("/") == topic.lstrip("/")}
    if len(chosen) != 1:
        fault = "has several topics with points" if topic is None else f"has no points on {topic}"
        raise InputError(
            f"{path}: {fault}. Choose one with --topic: {', '.join(sorted(clouds | scans))}."
        )
    return [c for c in filled if c.topic in chosen]


def _read_clouds(path: Path, messages: Messages, options: Options) -> Recording:
    points, frames = Spool(), Spool()
    for batch in in_batches(_clouds(path, messages), 50):
        clouds, numbers, stamped, recorded = zip(*batch, strict=True)
        sizes = np.array([len(cloud["x"]) for cloud in clouds])
        frames.add(lengths=sizes, numbers=np.array(numbers))
        frames.add(stamped=np.array(stamped), recorded=np.array(recorded))
        for name in set().union(*clouds):
            own = [cloud[name] for cloud in clouds if name in cloud]
            points.add(**{name: np.concatenate(own, dtype=np.float32)})
    found = frames.finish()
    lengths, numbers = found["lengths"], np.asarray(found["numbers"])
    fields = {
        name: mapped(lambda own: own.astype(float), values)
        for name, values in points.finish().items()
        if len(values) == np.sum(lengths)  # Every cloud has it.
    }
    if not (numbers[1:] > numbers[:-1]).all():
        numbers = np.arange(len(numbers))
    return from_clouds(path, fields, lengths, numbers, np.asarray(_best_clock(found)), options)


def _clouds(path: Path, messages: Messages) -> Iterator[tuple[dict[str, Any], int, float, float]]:
    """Each one's fields, its number, its stamp and when it was recorded."""
    empty = dict.fromkeys(XYZ, np.zeros(0, np.float32))
    for i, (message, recorded_s) in enumerate(messages):
        if (size := message.width * message.height) > MAX_CLOUD_POINTS:
            raise InputError(
                f"{path}, cloud {i + 1}: has more than the limit of {MAX_CLOUD_POINTS:,} points. "
                "Choose the radar with --topic."
            )
        fields = _fields(path, i, message) if size else empty
        yield fields, getattr(message.header, "seq", i), _stamp(message), recorded_s


def _fields(path: Path, index: int, message: Any) -> dict[str, np.ndarray]:
    order = ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    fields = {}
    try:
        for field in message.fields:
            if name := _FIELDS.get(field.name.lower()):
                kind = np.dtype(order + _TYPES[field.datatype])
                if field.offset + kind.itemsize > message.point_step:
                    raise ValueError(field.name)
                values = np.ndarray(shape, kind, message.data, field.offset, strides)
                fields[name] = values.astype(np.float32).ravel()
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}, cloud {index + 1}: its fields do not fit its data. Record it again."
        ) from error
    if not fields.keys() >= set(XYZ):
        raise InputError(
            f"{path}, cloud {index + 1}: has no fields x, y and z. Choose another --topic."
        )
    return fields


def _read_scans(path: Path, messages: Messages, options: Options) -> Recording:
    found, names = Spool(), ("stamped", "recorded", *SCAN_FIELDS)
    rows = ([_stamp(own), at, *(getattr(own, n) for n in SCAN_FIELDS)] for own, at in messages)
    for batch in in_batches(rows):
        found.add(**dict(zip(names, np.array(batch, float).T, strict=True)))
    fields = found.finish()
    return from_scans(path, fields, _best_clock(fields), options)


def _stamp(message: Any) -> float:
    if not hasattr(message, "header"):
        return 0.0
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def _best_clock(times: Mapping[str, Array]) -> Array:
    """The messages' own stamps, unless the driver left them at zero or in the wrong unit."""
    stamped, recorded = times["stamped"], times["recorded"]
    if count(lambda gaps: gaps <= 0, steps(stamped)):
        return recorded
    span_s = np.ptp([(own.min(), own.max()) for own in blocks(recorded)])
    return stamped if 0.5 * span_s <= stamped[-1] - stamped[0] <= 2 * span_s else recorded
