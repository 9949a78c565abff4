"""What `inspect` says of a recording or of prepared data, as values that JSON can hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_pipeline.heatmaps.mmvr_files import frame_numbers
from data_pipeline.heatmaps.records import HeatmapRecording
from data_pipeline.io.spool import column, sampled
from data_pipeline.mounting import FLAT_M
from data_pipeline.records import Recording
from data_pipeline.store.manifest import RecordingEntry

if TYPE_CHECKING:  # The stores import protobuf, which a capture has no need of.
    from data_pipeline.store.heatmaps import HeatmapStore
    from data_pipeline.store.points import Store

GAP_PERIODS = 1.5
_FLAT = "The cloud is flat: every point has the same z, so a 3D pose cannot be estimated from it."
FLAT_CLOUD = (
    f"{_FLAT} On a low-power board (xWRL), sigProcChainCfg's 2nd number is probably too small. "
    "Another radar has no elevation antenna, or its .cfg leaves that transmitter off."
)

Summary = dict[str, Any]


def of_recording(recording: Recording) -> Summary:
    entry = RecordingEntry.of(recording, recording.name)
    return {
        "format": recording.format,
        "kind": "points" if recording.channels else "poses",
        **_frames([entry], recording.lengths, recording.time_s, bool(recording.channels)),
        "channels": recording.channels,
        "intensity": recording.intensity,
        "skeleton": recording.poses.skeleton.name if recording.poses else None,
        "mounting": asdict(recording.mounting) if recording.mounting else None,
        "losses": dict(recording.losses),
        "notes": recording.notes,
        "warnings": warnings_on(recording),
    }


def warnings_on(recording: Recording) -> list[str]:
    if not _is_mostly_flat(recording):
        return []
    return [f"{_FLAT} {recording.flat_cause}" if recording.flat_cause else FLAT_CLOUD]


def of_store(store: Store) -> Summary:
    manifest, index = store.manifest, store.index
    has_points = manifest.kind == "points"
    flat = [entry.name for entry in manifest.recordings if has_points and is_flat(entry)]
    warnings = [f"{flat[0]} and {len(flat) - 1} more: {FLAT_CLOUD}"] if flat else []
    return {
        "format": manifest.format,
        "kind": manifest.kind,
        "simulated": manifest.simulated,
        "recordings": len(manifest.recordings),
        **_frames(manifest.recordings, index["points"], index["time_s"], has_points),
        "channels": manifest.channels,
        "intensity": manifest.intensity,
        "skeleton": manifest.skeleton.name if manifest.skeleton else None,
        "splits": manifest.split_sizes(),
        "losses": manifest.losses,
        "notes": manifest.notes,
        "warnings": [*warnings, *manifest.caveats],
    }


def of_heatmap_folder(folder: Path, recording: HeatmapRecording) -> Summary:
    entry = RecordingEntry(recording.name, len(recording), 0, recording.frame_rate, "", "")
    numbers = recording.frame_numbers
    labelled = np.isin(numbers, frame_numbers(folder, "bbox"))
    return {
        "format": "mmvr",
        "kind": "heatmaps",
        **_frames([entry], numbers, recording.time_s, has_points=False),
        "first_frame": int(numbers[0]),
        "labelled_frames": int(labelled.sum()),
    }


def of_heatmap_store(store: HeatmapStore) -> Summary:
    from data_pipeline.store.heatmap_shards import LABELS

    manifest, index = store.manifest, store.index
    counts = np.bincount(index["people"][index["boxes"]])
    return {
        "format": manifest.format,
        "kind": manifest.kind,
        "simulated": manifest.simulated,
        "source": str(store.source),
        "recordings": len(manifest.recordings),
        **_frames(manifest.recordings, index["people"], index["time_s"], has_points=False),
        "frames_labelled_with": {label: int(index[label].sum()) for label in LABELS},
        "frames_by_people": {str(n): int(count) for n, count in enumerate(counts) if count},
        "splits": manifest.split_sizes(),
        "losses": manifest.losses,
        "notes": manifest.notes,
        "warnings": [*filter(None, [store.source_problem()]), *manifest.caveats],
    }


def is_flat(entry: RecordingEntry) -> bool:
    if entry.extent is None or entry.points < 3:
        return False
    return entry.extent[1][2] - entry.extent[0][2] < FLAT_M


def _is_mostly_flat(recording: Recording) -> bool:
    """A damaged height or two does not hide it."""
    if len(recording.points) < 3:
        return False
    heights = sampled(column(recording.points, 2))
    return bool(np.mean(np.abs(heights - np.median(heights)) < FLAT_M / 2) > 0.95)


def _frames(
    entries: Sequence[RecordingEntry], lengths: np.ndarray, time_s: np.ndarray, has_points: bool
) -> Summary:
    gaps, seconds = [], 0.0
    times = np.split(time_s, np.cumsum([entry.frames for entry in entries[:-1]], dtype=int))
    for entry, own in zip(entries, times, strict=True):
        ends = np.flatnonzero(np.diff(own) > GAP_PERIODS / entry.frame_rate) + 1
        gaps += (own[ends] - own[ends - 1]).tolist()
        seconds += own[-1] - own[0] + 1 / entry.frame_rate if len(own) else 0
    summary: Summary = {
        "frames": len(lengths),
        "frame_rate": round(float(np.median([entry.frame_rate for entry in entries])), 3),
        "seconds": round(float(seconds), 2),
        "gaps": len(gaps),
        "longest_gap_s": round(max(gaps), 3) if gaps else None,
    }
    if has_points and len(lengths):
        least, median, most = np.percentile(lengths, [0, 50, 100]).astype(int).tolist()
        summary["points"] = int(lengths.sum())
        summary["points_per_frame"] = {"least": least, "median": median, "most": most}
        summary["empty_frames"] = int((lengths == 0).sum())
    if boxes := [entry.extent for entry in entries if entry.extent]:
        spans = np.round([np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))], 2).T + 0.0
        summary["extent_m"] = dict(zip("xyz", spans.tolist(), strict=True))
    return summary
