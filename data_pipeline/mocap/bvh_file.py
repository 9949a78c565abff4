"""A BVH file's own joints. bvhio parses the hierarchy; the motion is posed as whole arrays."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mocap import kinematics

MAX_BYTES = 512 << 20
MAX_FRAMES = 1_000_000
MAX_JOINTS = 1_000
MAX_JOINT_FRAMES = 50_000_000

_MOTION = re.compile(r"MOTION\s+Frames\s*:\s*(\d{1,18})\s+Frame\s+Time\s*:[ \t]*(\S+)", re.I)
_JOINT = re.compile(r"^[ \t]*(ROOT|JOINT)[ \t]+([^{\n]+)", re.M | re.I)
_KEYWORD = re.compile(r"\b(hierarchy|root|joint|offset|channels|end +site|[xyz](po|ro)\w+)\b", re.I)
_CHANNEL = re.compile("([xyz])(position|rotation)", re.I)
_REMEDY = "Copy or export it again."


class BvhHierarchy(NamedTuple):
    """An End Site is a joint too, with no name."""

    names: list[str]
    parents: list[int]
    offsets: np.ndarray  # [joints, 3]
    channels: list[list[str]]

    def lineage(self, joint: int) -> list[int]:
        """From the root to the joint."""
        line = [joint]
        while self.parents[line[-1]] >= 0:
            line.append(self.parents[line[-1]])
        return line[::-1]


def read_bvh(path: Path) -> tuple[BvhHierarchy, np.ndarray, float]:
    """The rig, its positions [frames, joints, 3] in the file's unit and axes, and Frame Time."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MiB. Export it in parts.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8."
        ) from error
    if "." not in text.rpartition("MOTION")[2]:  # Spaces part the numbers, so commas are decimal.
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    motion = _MOTION.search(text)
    if not motion:
        raise InputError(
            f"{path}: cut off, or not BVH: it lacks the lines MOTION, Frames: and Frame Time:. "
            f"{_REMEDY}"
        )
    rig = _read_hierarchy(path, text[: motion.start()])
    frames, most = int(motion[1]), min(MAX_FRAMES, MAX_JOINT_FRAMES // len(rig.names))
    if not 0 < frames <= most:
        raise InputError(
            f"{path}: has Frames: {frames}, outside the limit of 1 to {most:,}. {_REMEDY}"
        )
    line = text.count("\n", 0, motion.end()) + 1
    (frame_time_s,) = _numbers(path, line, motion[2], 1)
    rows = [(n, row) for n, row in enumerate(text[motion.end() :].split("\n"), line) if row.strip()]
    if len(rows) != frames:
        raise InputError(
            f"{path}: has Frames: {frames}, but {len(rows)} lines of motion. It is cut off or was "
            "edited. Copy it again, or correct the count."
        )
    width = sum(map(len, rig.channels))
    values = np.stack([_numbers(path, n, row, width) for n, row in rows])
    return rig, kinematics.positions(_local_motion(rig, values)), float(frame_time_s)


def _numbers(path: Path, line: int, text: str, count: int) -> np.ndarray:
    try:
        values = np.array(text.split(), float)
    except ValueError as error:
        remedy = "Export it again, with decimal points and spaces between numbers."
        raise InputError(f"{path}: line {line}: {str(error)[:100]}. {remedy}") from error
    if len(values) != count:
        raise InputError(f"{path}: line {line} has {len(values)} values, not {count}. {_REMEDY}")
    if not np.abs(values).max(initial=0) < 1e12:
        raise InputError(f"{path}: line {line} has NaN, or a value out of all range. {_REMEDY}")
    return values


def _read_hierarchy(path: Path, text: str) -> BvhHierarchy:
    names = [name.strip() for _, name in _JOINT.findall(text)]
    if len(names) > MAX_JOINTS:
        raise InputError(f"{path}: over the limit of {MAX_JOINTS:,} joints. Export only the body.")
    import bvhio  # Late, as the edge install lacks it.

    # bvhio takes only a path, cuts a name at a space, wants each brace on a line of its own, and
    # never returns from a file that ends early. So it is given a copy that has none of these.
    numbers = iter(range(len(names)))
    plain = _JOINT.sub(lambda match: f"{match[1]} {next(numbers)}", text)
    plain = _KEYWORD.sub(_as_specified, plain)
    plain = re.sub("[{}]", r"\n\g<0>\n", plain[max(plain.find("HIERARCHY"), 0) :])
    try:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "hierarchy.bvh")
            copy.write_text(f"{plain}\nMOTION\nFrames: 0\nFrame Time: 1\n", "ascii", "replace")
            root = bvhio.readAsBvh(str(copy), loadKeyFrames=False).Root
        joints = _flattened(root, names)
    except SyntaxError as error:
        place = f"at {(error.text or '').strip()[:60]!r}: {error.msg}"
        raise InputError(f"{path}: its hierarchy is damaged {place}. {_REMEDY}") from error
    except (IndexError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: its hierarchy is damaged ({error}). {_REMEDY}") from error
    names, parents, offsets, channels = map(list, zip(*joints, strict=True))
    for name, offset, own in zip(names, offsets, channels, strict=True):
        if not (np.isfinite(offset).all() and all(map(_CHANNEL.fullmatch, own))):
            raise InputError(f"{path}: joint {name!r} has a bad OFFSET or CHANNELS. {_REMEDY}")
    return BvhHierarchy(names, parents, np.array(offsets), channels)


def _as_specified(keyword: re.Match[str]) -> str:
    words = keyword[0].split()
    return " ".join(words).title() if keyword[2] or words[1:] else keyword[0].upper()


def _flattened(root: Any, names: list[str]) -> list[tuple]:
    """Each joint's name, parent, offset and channels, in the file's order."""
    joints: list[tuple] = []
    waiting = [(root, -1)]
    while waiting:
        joint, parent = waiting.pop()
        index = len(joints)
        joints.append((names[int(joint.Name)], parent, tuple(joint.Offset), joint.Channels))
        waiting += [(child, index) for child in reversed(joint.Children)]
        if not joint.Children and tuple(joint.EndSite) != (0, 1, 0):  # bvhio's value for none.
            joints.append(("", index, tuple(joint.EndSite), []))
    return joints


def _local_motion(
    rig: BvhHierarchy, values: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    columns = iter(values.T)
    for parent, rest, channels in zip(rig.parents, rig.offsets, rig.channels, strict=True):
        offset = np.tile(rest, (len(values), 1))
        rotation = np.broadcast_to(np.eye(3), (len(values), 3, 3))
        for channel in map(str.lower, channels):
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offset[:, axis] = next(columns)
            else:
                turn = np.outer(np.radians(next(columns)), np.eye(3)[axis])
                rotation = rotation @ kinematics.rotation_matrices(turn)
        yield parent, offset, rotation
