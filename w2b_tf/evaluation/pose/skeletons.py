"""Predicted skeletons beside the true ones: still examples, and a clip."""

import numpy as np
from matplotlib.figure import Figure

from data_pipeline.skeletons import Skeleton
from w2b_tf.evaluation.pose.analysis import EXAMPLE_PERCENTILES, ShownFrame
from w2b_tf.evaluation.pose.comparison import PoseComparison
from w2b_tf.evaluation.report.page import Animation, Picture, Section
from w2b_tf.evaluation.report.plots import picture
from w2b_tf.viz.moments import POINTS
from w2b_tf.viz.pictures import FRONT, PREDICTED, SIDE, TRUE, draw_bones, draw_points, frame_axes

_COLOURS = "Orange is predicted, grey is true, and blue is the frame's radar points."


def examples(c: PoseComparison) -> Section:
    plan, scores = c.reference.runs[0].plan, c.scores[c.reference.name][0]
    pictures = [
        _example(plan.facts.skeleton, percentile, frame)
        for percentile, frame in zip(EXAMPLE_PERCENTILES, scores.examples, strict=True)
    ]
    text = f"{c.reference.name}, seed {plan.seed}, from low error to its worst frame. {_COLOURS}"
    return Section("Examples", text, pictures)


def _example(skeleton: Skeleton, percentile: int, frame: ShownFrame) -> Picture:
    true, predicted = _true(frame) / 1000, np.array(frame.predicted) / 1000
    points = np.reshape(frame.points, (-1, 3)) / 1000
    centre, span = _bounds(np.concatenate([true, predicted]), least=2.4)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, view in zip(panels, (FRONT, SIDE), strict=True):
            draw_points(axes, points, view)
            draw_bones(axes, skeleton, true, view, color=TRUE)
            draw_bones(axes, skeleton, predicted, view)
            frame_axes(axes, centre, view, span)
            axes.label_outer()

    rank = "The worst" if percentile == 100 else f"{percentile}th percentile"
    caption = f"{rank}: {frame.mpjpe_mm:.0f} mm. {frame.recording}, frame {frame.frame}."
    return picture(caption, 2.2, draw)


def animation(c: PoseComparison) -> Section:
    """Every run of one test set has the same clip."""
    clips = {f"{row.name}, seed {row.seeds[0]}": c.scores[row.name][0].clip for row in c.rows}
    frames, statistics = next(iter(clips.values())), c.reference.runs[0].plan.facts
    centre, span = _bounds(np.concatenate(list(map(_true, frames))), least=2400)
    steps_s = np.diff([frame.time_s for frame in frames])
    data = {
        "bones": statistics.skeleton.bones,
        "centre": centre.tolist(),
        "span": span,
        "period_ms": round(1000 * (steps_s.mean() if len(steps_s) else 1)),
        "colours": {"points": POINTS, "true": TRUE, "predicted": PREDICTED},
        "frames": [{"number": f.frame, "points": f.points, "true": f.true} for f in frames],
        "models": [
            {
                "name": name,
                "joints": [frame.predicted for frame in clip],
                "errors": [round(frame.mpjpe_mm) for frame in clip],
            }
            for name, clip in clips.items()
        ],
    }
    caption = f"{frames[0].recording}, where the labels move most, at its own speed. {_COLOURS}"
    return Section("Animation", animation=Animation(caption, "skeletons.js", data))


def _true(frame: ShownFrame) -> np.ndarray:
    return np.array([joint or (np.nan,) * 3 for joint in frame.true], float)


def _bounds(joints: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """The centre and the side of a cube that holds them."""
    low, high = np.nanmin(joints, axis=0), np.nanmax(joints, axis=0)
    return (low + high) / 2, max(least, 1.2 * float((high - low).max()))
