"""Turns the payloads of TI's packets into points, many packets at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from data_pipeline.captures.intensity import ratio_to_db
from data_pipeline.captures.ti_stream import SIZES, TRACK_BYTES, TRACKS, Cloud, Packet
from data_pipeline.records import Intensity

T = TypeVar("T")
Columns = tuple[np.ndarray, ...]  # x, y, z, Doppler, and intensity where the payload has it.


class Decoded(NamedTuple):
    points: np.ndarray  # [points, 5] float32: x, y, z, Doppler, intensity. NaN where unknown.
    lengths: np.ndarray  # [packets]
    intensities: set[Intensity]  # The kinds that these packets use.


def decode(packets: Sequence[Packet], doppler_step_mps: float | None = None) -> Decoded:
    """Fixed-point packets give Doppler as a bin, which needs the step from the radar's .cfg."""
    by_kind: dict[str, tuple[list[int], list[Cloud]]] = defaultdict(lambda: ([], []))
    for i, packet in enumerate(packets):
        for cloud in packet.clouds:
            indices, clouds = by_kind[cloud[0]]
            indices.append(i)
            clouds.append(cloud)
    by_kind.pop(TRACKS, None)
    parts, owners = [np.empty((0, 5), np.float32)], [np.empty(0, np.intp)]
    for kind in sorted(by_kind, reverse=True):  # Spherical, so moving, points before static ones.
        indices, clouds = by_kind[kind]
        with np.errstate(all="ignore"):  # Damage that leaves the lengths intact gives any value.
            points, counts = _decode_kind(kind, clouds)
            if kind == "fixed":
                points[:, 3] *= doppler_step_mps or np.nan
        parts.append(points)
        owners.append(np.repeat(indices, counts))
    points, owner = np.concatenate(parts), np.concatenate(owners)
    if len(by_kind) > 1:
        points = points[np.argsort(owner, kind="stable")]
    intensities: set[Intensity] = {"linear" if kind == "fixed" else "db" for kind in by_kind}
    return Decoded(points, np.bincount(owner, minlength=len(packets)), intensities)


def in_batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Of packets or frames, since many are decoded faster together."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def firmware_tracks(packet: Packet) -> np.ndarray | None:
    """[tracks, 2]: the x and y of whomever the radar's own tracker follows."""
    if not packet.clouds or packet.clouds[0][0] != TRACKS:
        return None
    return np.frombuffer(packet.clouds[0][1], "<f4").reshape(-1, TRACK_BYTES // 4)[:, 1:3]


def _decode_kind(kind: str, clouds: list[Cloud]) -> tuple[np.ndarray, np.ndarray]:
    prefix, each = SIZES[kind]
    bodies = [cloud[1][prefix:] for cloud in clouds]
    counts = np.fromiter(map(len, bodies), np.intp, len(bodies)) // each
    prefixes = np.frombuffer(b"".join([cloud[1][:prefix] for cloud in clouds]), np.uint8)
    columns = _DECODERS[kind](b"".join(bodies), prefixes.reshape(len(clouds), prefix), counts)
    if len(columns) == 4:
        snr = np.full(counts.sum(), np.nan, np.float32)
        has_side = np.repeat([bool(cloud[2]) for cloud in clouds], counts)
        snr[has_side] = np.frombuffer(b"".join([cloud[2] for cloud in clouds]), "<i2")[::2] / 10
        columns = (*columns, snr)
    return np.stack(columns, axis=1, dtype=np.float32), counts


def _cartesian(distance: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> Columns:
    level = distance * np.cos(elevation)
    return level * np.sin(azimuth), level * np.cos(azimuth), distance * np.sin(elevation)


def _units(prefixes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[5, points]: each packet states its own."""
    return np.repeat(prefixes.view("<f4").T, counts, axis=1)


def _fixed(body: bytes, prefixes: np.ndarray, counts: np.ndarray) -> Columns:
    _, doppler, peak, x, y, z = np.frombuffer(body, "<i2").reshape(-1, 6).T
    unit = np.repeat(0.5 ** prefixes.view("<u2")[:, 1].astype(np.float32), counts)
    return x * unit, y * unit, z * unit, doppler, peak.view("<u2")


def _float(body: bytes, prefixes: np.ndarray, counts: np.ndarray) -> Columns:
    return tuple(np.frombuffer(body, "<f4").reshape(-1, 4).T)


def _spherical(body: bytes, prefixes: np.ndarray, counts: np.ndarray) -> Columns:
    distance, azimuth, elevation, doppler = _float(body, prefixes, counts)
    return *_cartesian(distance, azimuth, elevation), doppler


def _compressed(body: bytes, prefixes: np.ndarray, counts: np.ndarray, snr: str = "u1") -> Columns:
    raw = np.frombuffer(body, f"<i2,<i2,<i2,<i2,{snr},{snr}")
    metres, speed, decibels, *_ = _units(prefixes, counts)
    units = (metres, metres, metres, speed, decibels)
    return tuple(raw[f"f{i}"] * unit for i, unit in enumerate(units))


def _compressed_spherical(body: bytes, prefixes: np.ndarray, counts: np.ndarray) -> Columns:
    raw = np.frombuffer(body, "i1,i1,<i2,<u2,<u2")
    elevation, azimuth, doppler, distance, ratio = (
        raw[f"f{i}"] * unit for i, unit in enumerate(_units(prefixes, counts))
    )
    return *_cartesian(distance, azimuth, elevation), doppler, ratio_to_db(ratio)


_DECODERS: dict[str, Callable[[bytes, np.ndarray, np.ndarray], Columns]] = {
    "fixed": _fixed,
    "float": _float,
    "spherical": _spherical,
    "compressed": _compressed,
    "compressed_wide": lambda body, prefixes, counts: _compressed(body, prefixes, counts, "<u2"),
    "compressed_spherical": _compressed_spherical,
}
