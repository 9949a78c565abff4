"""Makes what is shown from a recording."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records import Frame, Recording
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.followers import Person
from w2b_tf.viz.moments import Clip, Moment


def stretch(recording: Recording, start_s: float, seconds: float) -> slice:
    """The frames in those seconds, counted from the recording's first."""
    since_s = recording.time_s - recording.time_s[:1]
    inside = np.flatnonzero((since_s >= start_s - 1e-6) & (since_s < start_s + seconds - 1e-6))
    if not len(inside):
        raise InputError(
            f"{recording.name}: has no frames there. It lasts {since_s.max(initial=0):.1f} s. "
            "Change --start or --seconds."
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def make_clip(
    recording: Recording,
    frames: slice,
    skeleton: Skeleton | None = None,
    seen: Iterable[tuple[Frame, Sequence[Person]]] | None = None,
) -> Clip:
    """`seen` is from the recording's first frame, and is read no further than needed."""
    poses = recording.poses
    seen = ((frame, ()) for frame in recording) if seen is None else seen
    moments = []
    for i, (frame, people) in itertools.islice(enumerate(seen), frames.start, frames.stop):
        labels = np.where(poses.valid[i, ..., None], poses.joints[i], np.nan) if poses else None
        moments.append(Moment.of(frame, people, labels))
    label_skeleton = poses.skeleton if poses else None
    has_radar = bool(recording.channels)
    return Clip(recording.name, moments, skeleton, label_skeleton, recording.mounting, has_radar)
