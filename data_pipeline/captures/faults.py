"""What in a capture goes against physical sense: wrong units, wrong axes, reversed Doppler."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.captures.convention import Convention
from data_pipeline.captures.sample import Sample
from data_pipeline.mounting import Mounting
from data_pipeline.options import METRES, ROS_AXES, SENSOR_AXES, SPEEDS, Options, axes_matrix

FEWEST_POINTS = 20
# In standard errors. Real captures, even cut to seconds, stay above -1.5.
DOUBTFUL, CLEAR = 2.75, 4.0

_FARTHEST_M = 30.0  # Of the median point. No person shows beyond it.
_PEOPLE_AT_M, _BODY_SIZE_M = (0.5, 12.0), (0.05, 0.8)
# Of the Doppler that a tenth of the moving points exceed.
_USUAL_MPS, _LIKELY_MPS, _FASTEST_MPS = 0.8, (0.25, 4.0), 10.0
_SCALE_SLACK = 3.0  # A walker's range follows their Doppler more closely than this.
_WIDEST_DEGREES, _AHEAD_DEGREES = 72.0, 60.0
_STEEPEST_DEGREES = 35.0  # From a ceiling, people lie at any angle and have any shape.
_USUAL_AXES = {  # By the axis that points ahead, the likeliest first.
    "x": {ROS_AXES: "as in ROS", "ahead,right,up": "x and y swapped"},
    "y": {SENSOR_AXES: "as in TI's packets"},
    "z": {
        "right,up,ahead": "y and z swapped",
        "left,up,ahead": "as with Kinect",
        "right,down,ahead": "as with a camera",
    },
    "-x": {"behind,right,up": "z up"},
    "-y": {"left,behind,up": "z up", "right,behind,up": "y alone reversed"},
    "-z": {"right,up,behind": "as in OpenGL"},
}
_AXES_REMEDY = "Say where x, y and z point, as seen from behind the radar: "


class Fault(NamedTuple):
    cause: str
    remedy: str
    guess: dict[str, Any]  # The fields of the `Convention` that is likeliest to mend it.
    note: str = ""  # If there is one, the guess is sure, and this tells the user of it.


@dataclass(frozen=True)
class Known:
    """What is known of a source apart from its points."""

    options: Options
    convention: Convention
    mounting: Mounting | None = None
    doppler_step_mps: float | None = None
    # TI's own packets have fixed axes and units. Only what no sound radar gives counts there.
    is_native: bool = False


def find_faults(as_read: Sample, known: Known) -> Iterator[Fault]:
    """Each check sees the points as mended by the guesses before it. None doubts a flag."""
    options, convention = known.options, known.convention
    sample = as_read.under(convention)
    checks = (
        (_length_unit, options.unit or known.is_native),
        (_axes, options.axes),
        (_doppler_unit, options.doppler_unit or known.is_native),
        (_doppler_sign, options.doppler_sign),
        (_no_doppler, None),
    )
    for check, is_settled in checks:
        if options.as_is or is_settled or not len(sample.xyz):
            continue
        if fault := check(sample, known):
            yield fault
            convention = replace(convention, **fault.guess)
            sample = as_read.under(convention)


def _length_unit(sample: Sample, known: Known) -> Fault | None:
    if (usual := np.median(sample.range_m)) <= _FARTHEST_M:
        return None
    away, (nearest, farthest) = np.median(sample.range_m[sample.moving]), _PEOPLE_AT_M
    units = [unit for unit in ("cm", "mm", "in") if nearest < away * METRES[unit] < farthest]
    best = units[0] if units else "mm" if away > 100 else "cm"
    # Nothing tells centimetres from inches: people and their distances vary as much.
    is_sure = units == ["mm"] and _BODY_SIZE_M[0] < sample.size_m / 1000 < _BODY_SIZE_M[1]
    choices = (f"--unit {unit} ({away * METRES[unit]:.2g} m away)" for unit in units or [best])
    return Fault(
        f"Its points lie about {usual:,.0f} away, so x, y and z are not in metres.",
        f"Give {' or '.join(choices)}.",
        {"metres": METRES[best]},
        "They are taken to be millimetres. If they are not, give --unit." * is_sure,
    )


def _axes(sample: Sample, known: Known) -> Fault | None:
    if len(sample.xyz) < FEWEST_POINTS:
        return None
    # Along each of the file's own axes, either way.
    cosines = sample.xyz / sample.range_m[:, None] @ axes_matrix(known.convention.read_axes)
    cosines = np.hstack([cosines, -cosines])
    behind = (cosines < -0.03).mean(axis=0)
    degrees = np.degrees(np.arccos(np.median(cosines[sample.moving], axis=0).clip(-1, 1)))
    own = known.convention.read_axes.split(",").index("ahead")
    # A radar cannot place a point behind itself, so the axis that points ahead has none there.
    few = behind[own] / 10 + 0.002 + 1 / len(cosines)
    best = int(np.argmin(degrees + 360 * (behind > few)))
    name, fits = list(_USUAL_AXES)[best], best != own and degrees[best] < _AHEAD_DEGREES
    is_behind = behind[own] > (0.02 if fits else 0.25)
    is_behind &= _places(sample.xyz[cosines[:, own] < -0.03]) >= 5
    is_level = not known.mounting or abs(known.mounting.tilt_degrees) < _STEEPEST_DEGREES
    may_doubt = is_level and not known.is_native and _places(sample.xyz[sample.moving]) >= 30
    if is_behind:
        cause = f"{behind[own]:.0%} of its points lie behind the radar"
    elif may_doubt and fits and degrees[own] > _WIDEST_DEGREES:
        cause = f"Its points lie {degrees[own]:.0f}° off the radar's line of sight"
    else:
        return _on_its_side(sample, known) if may_doubt else None
    if not fits:
        return Fault(f"{cause}.", "Save them in the radar's own frame, with it at 0, 0, 0.", {})
    # No cloud tells left from right, so only a ROS driver that keeps TI's axes is a sure case.
    is_sure = is_behind and name == "y"
    choices = (f"--axes {axes} ({where})" for axes, where in _USUAL_AXES[name].items())
    return Fault(
        f"{cause}, and it is {name} that seems to point ahead.",
        f"{_AXES_REMEDY}{' or '.join(choices)}.",
        {"axes": next(iter(_USUAL_AXES[name]))},
        "It is read with TI's axes. If it has others, give --axes." * bool(is_sure),
    )


def _on_its_side(sample: Sample, known: Known) -> Fault | None:
    # Only a walker's shape tells: whoever stays in one place may be lying, or have their arms out.
    width, height = sample.shape_m(walking=True) or (0, 0)
    if 0.1 < height < 0.7 and width > 1.6 * height:
        cause = f"Someone who walks in it is {width:.1f} m wide and {height:.1f} m tall."
    elif sample.is_on_azimuth_grid(2) and not sample.is_on_azimuth_grid(0):
        width, height = sample.shape_m(walking=False) or (0, 0)
        if height > 1.5 * width:  # The radar lay on its side, and the file allows for that.
            return None
        cause = "Its heights come in the steps in which TI's radars measure from side to side."
    else:
        return None
    swaps = [{"up": "right", "right": "up", "left": "down"}]
    swaps += [{"up": "left", "right": "up", "left": "down"}]
    swaps += [{"up": "right", "right": "down", "left": "up"}]
    words = known.convention.read_axes.split(",")
    choices = [",".join(swap.get(word, word) for word in words) for swap in swaps]
    return Fault(
        cause,
        f"{_AXES_REMEDY}--axes {choices[0]} (two axes swapped), or for a radar on its side "
        f"--axes {choices[1]} or --axes {choices[2]}.",
        {"axes": choices[0]},
    )


def _places(xyz: np.ndarray) -> int:
    """A reflector, or a damaged point that is stuck, counts once however often it shows."""
    return len(np.unique(np.round(xyz / 0.05) @ (1, 1e4, 1e8)))


def _doppler_unit(sample: Sample, known: Known) -> Fault | None:
    if not sample.has_speeds:
        return None
    speeds, (scale, significance) = sample.speeds, sample.doppler_scale
    fast = np.percentile(speeds, 90, method="lower")

    def fits(unit_mps: float) -> bool:
        follows = significance < DOUBTFUL or 1 / _SCALE_SLACK < scale / unit_mps < _SCALE_SLACK
        return follows and _LIKELY_MPS[0] < fast * unit_mps < _LIKELY_MPS[1]

    otherwise = "the m/s of one unit with --doppler_unit, or else leave it out: --without doppler."
    are_whole = len(speeds) >= FEWEST_POINTS and np.mean(speeds % 1 == 0) >= 0.95
    # Made-up walkers often go at just 1 m/s.
    is_one_pace = fast == 1 and significance > DOUBTFUL and scale > 0.8
    if are_whole and np.sum(np.diff(np.unique(sample.doppler)) == 1) >= 2 and not is_one_pace:
        step, note = known.doppler_step_mps, ""
        if step and fits(step):
            note = f"By --cfg a bin is {step:.3g} m/s. If it is not, give --doppler_unit."
        settings = "--doppler_unit bins" if step else "the radar's settings with --cfg"
        return Fault(
            "Its Doppler is in whole numbers, like the bins of an FFT, and not in m/s.",
            f"Give {settings}, or {otherwise}",
            {"doppler_mps": step or scale or 1},
            note,
        )
    if fast > _FASTEST_MPS:
        units = [unit for unit in SPEEDS if 0.05 < fast * SPEEDS[unit] < _FASTEST_MPS] or ["mm/s"]
        units.sort(key=lambda unit: abs(np.log(fast * SPEEDS[unit] / _USUAL_MPS)))
        sure = [unit for unit in units if significance > DOUBTFUL and fits(SPEEDS[unit])]
        best = (sure or units)[0]
        choices = "".join(f"--doppler_unit {u} ({fast * SPEEDS[u]:.2g} m/s), " for u in units)
        note = f"By how range changes it is in {best}. If it is not, give --doppler_unit."
        return Fault(
            f"Its Doppler reaches {fast:,.0f}, which in m/s is faster than any person.",
            f"Give {choices}or {otherwise}",
            {"doppler_mps": SPEEDS[best]},
            note if sure and best != "km/h" else "",  # Bins may be as large as that.
        )
    if significance > CLEAR and scale < 1 / _SCALE_SLACK and sample.has_walker:
        return Fault(
            f"Its Doppler is {1 / scale:.1f} times the speed at which range changes.",
            "Give its unit, as in --doppler_unit km/h, or if the clock is wrong the true "
            "--frame_rate.",
            {"doppler_mps": scale},
        )
    return None


def _doppler_sign(sample: Sample, known: Known) -> Fault | None:
    if not sample.has_speeds or (doubt := -sample.agreement) < DOUBTFUL or sample.may_wrap:
        return None
    # A fan's blades may seem to turn backwards, as in a film, but they go nowhere.
    if known.is_native and not (doubt > CLEAR and sample.has_walker):
        return None
    return Fault(
        "Its Doppler is positive for what comes nearer, not for what goes away.",
        "Give --doppler_sign towards.",
        {"doppler_sign": -1},
        "Its sign is reversed. To keep it, give --doppler_sign away." * (doubt > CLEAR),
    )


def _no_doppler(sample: Sample, known: Known) -> Fault | None:
    if not (sample.is_all_zero and sample.is_restless):
        return None
    return Fault(
        "Its Doppler is 0 although something moves.",
        "",  # A stream goes on: the tracker takes zeros for no Doppler.
        {"without": (*known.convention.without, "doppler")},
        "Doppler is left out.",
    )
