"""A GIF of radar points beside skeletons, from the radar and from the side."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch
from PIL import Image

from data_pipeline.io.files import atomic_write
from w2b_tf.viz import moments
from w2b_tf.viz.moments import LABELS, PEOPLE, POINTS, Clip, Moment
from w2b_tf.viz.pictures import FRONT, SIDE

_SHORTEST_S = 0.045  # Faster frames would only make the file large.
_LEAST_SPAN_M = (2.4, 1.6, 2.4)
_MARGIN_M = 0.3
_PANELS_INCHES = (10.0, 2.6)  # The most that they may take up together.
_RADIUS_INK = 0.12


def write_animation(path: Path, clip: Clip) -> None:
    shown, waits_s = _thinned(clip.moments)
    if clip.mounting or clip.estimate:
        mounting = clip.mounting or clip.guessed_mounting
        shown = [moment.in_room(mounting) for moment in shown]
    # GIF counts hundredths of a second. Rounding the sums keeps the whole in time.
    durations = 10 * np.diff(np.round(100 * np.cumsum(waits_s)), prepend=0)
    with warnings.catch_warnings(), atomic_write(path) as draft:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A title may be in any script.
        images = _images(clip, shown)
        next(images).save(
            draft, "GIF", save_all=True, append_images=images, duration=durations.tolist(), loop=0
        )


def _thinned(every: Sequence[Moment]) -> tuple[list[Moment], list[float]]:
    """The moments to draw, and how long to show each."""
    kept: list[Moment] = []
    waits_s: list[float] = []
    for moment, following in zip(every, [*every[1:], every[-1]], strict=True):
        if not kept or waits_s[-1] >= _SHORTEST_S:
            kept.append(moment)
            waits_s.append(0.0)
        waits_s[-1] += moment.wait_s(following)
    return kept, waits_s


def _images(clip: Clip, shown: Sequence[Moment]) -> Iterator[Image.Image]:
    """Axes take far longer to draw than what moves in them, so they are drawn once."""
    figure, panels = _figure(clip, moments.occupied(shown))
    caption = figure.text(0.99, 0.025, "", ha="right", fontsize=8)
    canvas, palette = FigureCanvasAgg(figure), _palette()
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    for moment in shown:
        canvas.restore_region(background)
        caption.set_text(moment.caption)
        figure.draw_artist(caption)
        for axes, view, with_points, with_bodies in panels:
            artists = _bodies(axes, clip, moment, view) if with_bodies else []
            if with_points:
                dots = Line2D(
                    *moment.points[:, view].T, ls="", marker="o", ms=3, mew=0, c=POINTS, zorder=1.5
                )
                artists.append(axes.add_line(dots))
            for artist in sorted(artists, key=Artist.get_zorder):
                axes.draw_artist(artist)
                artist.remove()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])
        yield image.quantize(palette=palette, dither=Image.Dither.NONE)


def _figure(
    clip: Clip, corners: np.ndarray
) -> tuple[Figure, list[tuple[Axes, tuple[int, int], bool, bool]]]:
    """Each panel comes with its view, and whether it shows points and whether skeletons."""
    plans = [
        ("Radar points", FRONT, True, False),
        ("Skeleton", FRONT, False, True),
        ("From the side", SIDE, clip.has_radar, True),
    ]
    wanted = clip.has_radar, bool(clip.skeleton or clip.label_skeleton), True
    plans = [plan for plan, is_wanted in zip(plans, wanted, strict=True) if is_wanted]
    spans = np.maximum(corners[1] - corners[0] + 2 * _MARGIN_M, _LEAST_SPAN_M)
    low, high = corners.mean(axis=0) - spans / 2, corners.mean(axis=0) + spans / 2
    widths = [spans[view[0]] for _, view, _, _ in plans]
    inches_per_m = min(_PANELS_INCHES[0] / sum(widths), _PANELS_INCHES[1] / spans[2])
    size = max(inches_per_m * sum(widths) + 1.25, 7), max(inches_per_m * spans[2], 1) + 1.4

    figure = Figure(figsize=size, dpi=90)
    margins = 0.8 / size[0], 0.75 / size[1], 1 - 0.1 / size[0], 1 - 0.65 / size[1]
    figure.subplots_adjust(*margins, wspace=0.08)
    title = moments.printable(clip.title, longest=int(10 * size[0]))
    figure.suptitle(title, y=1 - 0.1 / size[1], fontsize=11, parse_math=False)
    row = figure.subplots(1, len(plans), sharey=True, width_ratios=widths)
    for axes, (name, (across, _), _, _) in zip(row, plans, strict=True):
        axes.set(xlim=(low[across], high[across]), ylim=(low[2], high[2]), aspect="equal")
        if clip.mounting or clip.estimate:
            axes.axhline(0, color=LABELS, linewidth=0.6)
        axes.set(xlabel=f"{'xy'[across]} (m)")
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set(ylabel="z (m)")
    if key := _key(clip):
        figure.legend(handles=key, loc="lower left", ncols=3, frameon=False, fontsize=8)
    return figure, [(axes, *plan[1:]) for axes, plan in zip(row, plans, strict=True)]


def _key(clip: Clip) -> list[Artist]:
    entries = [
        (clip.skeleton, Line2D([], [], color=PEOPLE[0], linewidth=2.2, label="predicted")),
        (clip.has_radius, Patch(color=PEOPLE[0], alpha=0.15, linewidth=0, label="90% radius")),
        (clip.label_skeleton, Line2D([], [], color=LABELS, linewidth=1.2, label="labels")),
    ]
    return [entry for present, entry in entries if present]


def _bodies(axes: Axes, clip: Clip, moment: Moment, view: tuple[int, int]) -> list[Artist]:
    labels = moments.segments(clip.label_skeleton, moment.labels)[..., view]
    collections: list[LineCollection | PatchCollection] = []
    lines = [LineCollection(list(labels), color=LABELS, linewidth=1.2)]
    tags = []
    for person in moment.people:
        colour = tuple(moments.colour(person))
        if person.radius is not None:
            discs = list(map(Circle, person.joints[:, view], person.radius))
            pale = 1 - _RADIUS_INK * (1 - moments.colour(person))  # Opaque: overlaps stay pale.
            collections.append(PatchCollection(discs, fc=tuple(pale), lw=0))
        bones = moments.segments(clip.skeleton, person.joints[None])[..., view]
        lines.append(LineCollection(list(bones), color=colour, linewidth=2.2))
        across, up = moments.above(person)[list(view)]
        style = {"color": colour, "ha": "center", "fontsize": 8, "clip_on": True}
        tags.append(axes.text(across, up, moments.tag(person), style))
    return [*(axes.add_collection(c, autolim=False) for c in [*collections, *lines]), *tags]


def _palette() -> Image.Image:
    """Every ink in every strength, since the first frame need not have them all."""
    inks = np.array([moments.rgb(code) for code in ("#000000", POINTS, LABELS, *PEOPLE)])
    strengths = np.linspace(0, 1, 17)[1:, None, None] ** 1.1
    shades = [np.ones(3), *(1 - strengths * (1 - inks)).reshape(-1, 3)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.round(255 * np.array(shades)).astype(np.uint8).tobytes())
    return palette
