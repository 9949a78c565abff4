"""Finds the clock offset and the placement, and measures how well the motion determines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks
from scipy.special import ndtri, stdtr

from data_pipeline.pairing import rhythm
from data_pipeline.pairing.fit import Meeting, Placement
from data_pipeline.pairing.sightings import Sightings
from data_pipeline.pairing.track import STEP_S, BodySamples

# Chosen on MARS's subjects 2 and 3. See docs/results.md.
LEAST_LOCK = 0.9
LEAST_MARGIN = 2.0

APART_S = 0.5  # Offsets that are nearer than this are one answer.
_WITNESS_S = 3.0  # Stretches of a capture that are this long count as separate witnesses.
_LOCK_S = 6.0  # Long enough to have a best offset of its own.
_NEARBY_S = 1.5
_SCAN_STEP_S = 0.1
_SCAN_S = 60.0  # To either side of the likeliest offset.
_FEW, _SOME, _MANY = 400, 1500, 5000  # Points to use, from the widest search to the last.
_CANDIDATES, _RIVALS = 4, 8


@dataclass(frozen=True)
class Match:
    offset_s: float
    placement: Placement
    # Of the agreement that each stretch could have at an offset of its own, the share that it has
    # at this one. Near 1 for the right labels.
    lock: float
    rival_s: float | None  # The offset that is hardest to rule out.
    margin: float  # How many standard errors worse it is.


def search(
    seen: Sightings,
    body: BodySamples,
    window_s: tuple[float, float],
    starts: Sequence[Placement],
    free: Sequence[str],
) -> Match | None:
    """`starts` are placements to set out from. None if no offset gives enough overlap."""
    offsets, rhythms = rhythm.correlation(seen, body)
    allowed = np.isfinite(rhythms) & (abs(offsets - np.clip(offsets, *window_s)) <= STEP_S / 2)
    if not allowed.any():
        return None
    offsets, rhythms = offsets[allowed], rhythms[allowed]
    few, some, many = (seen.thinned(count) for count in (_FEW, _SOME, _MANY))

    # Someone who walks can be placed only at the right offset, which the rhythm then gives.
    candidates = _peaks(offsets, rhythms, _CANDIDATES)
    fits = [(s, *_place(Meeting(few, body, s), starts, free)) for s in candidates]
    first_s, placement, score = max(fits, key=lambda fit: fit[2])
    meeting = Meeting(some, body, first_s)
    placement = meeting.improved(placement, free, 8)

    # On the spot it is the other way round: any offset places them, and the rhythm repeats.
    placements = [placement]
    if len(starts) > 1:  # Half a repetition later, a lunge to the left is one to the right.
        turned = meeting.centred(placement._replace(yaw=placement.yaw + 180))
        placements += [turned] if meeting.scores(turned).mean() > score / 3 else []
    scanned = offsets[abs(offsets - first_s) <= _SCAN_S][:: round(_SCAN_STEP_S / STEP_S)]
    options = []
    for rough in placements:
        peaks = _peaks(scanned, _gains(_scores(few, body, scanned, rough)), _RIVALS)
        refit = Meeting(some, body, peaks[0]).improved(rough, free, 8)
        options += [(refined(some, body, s, refit, window_s), refit) for s in peaks]
    options += [(s, p) for s, p, _ in fits if all(abs(s - o) >= APART_S for o, _ in options)]
    table = np.concatenate([_scores(many, body, [s], p) for s, p in options])
    best = _unbeaten(table)
    offset_s, placement = options[best]

    placement = Meeting(many, body, offset_s).improved(placement, free, 12)
    offset_s = refined(many, body, offset_s, placement, window_s)
    stretch = (many.time_s // _WITNESS_S).astype(int)
    levels, covered = np.ma.masked_invalid(table).mean(axis=1).filled(0), np.isfinite(table)

    def is_rival(i: int) -> bool:
        if abs(options[i][0] - offset_s) < APART_S or levels[i] < levels[best] / 2:
            return False
        # One that pairs mostly other frames cannot be compared, so it must keep step by itself.
        comparable = covered[i, covered[best]].mean() >= 0.5
        return comparable or _lock(some, body, *options[i]) >= LEAST_LOCK

    margins = sorted(
        (_standard_errors(table[best] - row, stretch), i) for i, row in enumerate(table)
    )
    margin, rival_s = next(((m, options[i][0]) for m, i in margins if is_rival(i)), (np.inf, None))
    return Match(offset_s, placement, _lock(many, body, offset_s, placement), rival_s, margin)


def mirror_lead(
    seen: Sightings,
    body: BodySamples,
    match: Match,
    starts: Sequence[Placement],
    free: Sequence[str],
) -> tuple[float, float]:
    """How much better the points fit with left and right swapped, from these `starts`: as a share
    of their score, and in standard errors."""
    many, offset_s = seen.thinned(_MANY), match.offset_s
    other, _ = _place(Meeting(seen.thinned(_FEW).mirrored(), body, offset_s), starts, free)
    other = Meeting(seen.thinned(_SOME).mirrored(), body, offset_s).improved(other, free, 15)
    [own] = _scores(many, body, [offset_s], match.placement)
    leads = _scores(many.mirrored(), body, [offset_s], other)[0] - own
    stretch = (many.time_s // _WITNESS_S).astype(int)
    return float(np.nansum(leads) / (np.nansum(own) + 1e-9)), _standard_errors(leads, stretch)


def _peaks(offsets: np.ndarray, scores: np.ndarray, count: int) -> list[float]:
    """The highest first. Either end may be one."""
    step_s = offsets[1] - offsets[0] if len(offsets) > 1 else APART_S
    padded = np.pad(scores, 1, constant_values=-np.inf)
    peaks = find_peaks(padded, distance=max(1, APART_S / step_s))[0] - 1
    return offsets[peaks[np.argsort(-scores[peaks])[:count]] if len(peaks) else [0]].tolist()


def _place(
    meeting: Meeting, starts: Sequence[Placement], free: Sequence[str]
) -> tuple[Placement, float]:
    if not meeting.covered.any():
        return starts[0], 0.0
    centred = (meeting.centred(start) for start in starts)
    placement = meeting.improved(max(centred, key=lambda p: meeting.scores(p).mean()), free, 5)
    return placement, float(meeting.scores(placement).mean())


def _scores(
    seen: Sightings, body: BodySamples, offsets: Sequence[float] | np.ndarray, placement: Placement
) -> np.ndarray:
    """[offsets, points], with NaN where a point has no body to lie on."""
    table = np.full((len(offsets), len(seen.frame)), np.nan)
    for row, offset_s in zip(table, offsets, strict=True):
        meeting = Meeting(seen, body, offset_s)
        row[meeting.covered] = meeting.scores(placement)
    return table


def _gains(table: np.ndarray) -> np.ndarray:
    """Each row's mean, over what its points score in the others: rows cover different points."""
    scores = np.ma.masked_invalid(table)
    return (scores - scores.mean(axis=0)).mean(axis=1).filled(-np.inf)


def _unbeaten(table: np.ndarray) -> int:
    """The row that does best against its strongest opponent, on the points that both cover."""
    scores = np.ma.masked_invalid(table)
    levels = scores.mean(axis=1).filled(0)
    leads = levels[:, None] - levels  # For two that share too few points.
    for lead, row in zip(leads, scores, strict=True):
        shared = (row - scores).count(axis=1) >= row.count() / 4
        lead[shared] = (row - scores).mean(axis=1).filled(0)[shared]
    return int(leads.min(axis=1).argmax())


def refined(
    seen: Sightings,
    body: BodySamples,
    offset_s: float,
    placement: Placement,
    window_s: tuple[float, float],
) -> float:
    offsets = np.clip(offset_s + STEP_S * np.arange(-4, 5), *window_s)
    return float(offsets[np.argmax(_gains(_scores(seen, body, offsets, placement)))])


def _standard_errors(differences: np.ndarray, stretch: np.ndarray) -> float:
    """How far the mean difference lies above 0, going by its scatter between stretches."""
    known = np.isfinite(differences)
    sums, counts = np.bincount(stretch[known], differences[known]), np.bincount(stretch[known])
    witnesses = np.count_nonzero(counts)
    if witnesses < 2:  # The two offsets share no stretch, so each may be right for its own.
        return 0.0
    scatter = np.square(sums - counts * sums.sum() / counts.sum()).sum()
    student = sums.sum() / np.sqrt(scatter * witnesses / (witnesses - 1) + 1e-12)
    return float(np.clip(-ndtri(stdtr(witnesses - 1, -student)), -99, 99))  # Few prove less.


def _lock(seen: Sightings, body: BodySamples, offset_s: float, placement: Placement) -> float:
    """Someone else who does the same exercise keeps step for a while, and then drifts."""
    shifts = np.linspace(-_NEARBY_S, _NEARBY_S, 31)
    table = _scores(seen, body, offset_s + shifts, placement)
    known = np.isfinite(table[len(shifts) // 2])
    if not known.any():
        return 0.0
    table, stretch = table[:, known], (seen.time_s[known] // _LOCK_S).astype(int)
    gains = np.nan_to_num(table - np.nanmean(table, axis=0))
    sums = np.array([np.bincount(stretch, row) for row in gains])
    return float(sums[len(shifts) // 2].sum() / (sums.max(axis=0).sum() + 1e-9))
