"""How well `w2b pair` finds the clock offset and the transform, and whom it refuses.

python -m tools.benchmarks.pairing MARS [--mmpose_nlp MMPOSE] [--only SECTION]
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.datasets.common import SUBSETS
from data_pipeline.mounting import Mounting
from data_pipeline.pairing.pair import PairingHints, pair
from data_pipeline.pairing.sightings import Sightings
from data_pipeline.records import Recording
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.placement import place
from data_pipeline.simulate.radar import record
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support.recordings import as_kinect, joints_of, part
from tools.benchmarks.common import table
from tools.benchmarks.filming import CLIP_GAP_S, filmed, in_a_level_room, joined
from tools.real_data import pieces_of, recordings_of

MOST_SHIFT_S = 30.0
FRAME_S = 0.1 + 1e-6
GROUPS = {"2 and 3 (tuned on)": ("subject2", "subject3"), "4 (held out)": ("subject4",)}
WALKS = range(1000, 1010)  # Seeds below 1,000 were for tuning.
WALK_S = 60
PIECE = 130  # Frames of each exercise in a take of them all.
FORMS = {"`w2b label`": False, "hip-centred": True}


def offsets(recordings: list[Recording]) -> str:
    """A shift cuts the start off the labels or off the capture. Nothing else is told to `pair`."""
    rng, results = np.random.default_rng(0), []
    for whole in recordings:
        shift_s = rng.uniform(-MOST_SHIFT_S, MOST_SHIFT_S)
        cut = int(np.searchsorted(whole.time_s, abs(shift_s)))
        capture, labels = (whole, part(whole, cut)) if shift_s > 0 else (part(whole, cut), whole)
        found = pair(capture, as_kinect(joints_of(labels), labels.time_s), PairingHints())
        error_s = abs(found.match.offset_s - np.sign(shift_s) * whole.time_s[cut])
        outcome = "to one frame" if error_s <= FRAME_S else "wrong, unflagged"
        if found.verdict in ("mismatch", "ambiguous_offset"):
            outcome = found.verdict
        results.append((whole.subject, outcome, error_s, found))
    outcomes = ("to one frame", "ambiguous_offset", "mismatch", "wrong, unflagged")
    rows = []
    for name, subjects in GROUPS.items():
        own = [result for result in results if result[0] in subjects]
        counts = Counter(outcome for _, outcome, _, _ in own)
        right = [(e, found) for _, outcome, e, found in own if outcome == outcomes[0]]
        figures = [
            f"{max(error_s for error_s, _ in right):.3f}",
            f"{min(found.match.lock for _, found in right):.2f}",
            f"{min(found.match.margin for _, found in right):.1f}",
            str(sum(found.verdict == "ambiguous_yaw" for _, found in right)),
        ]
        rows.append([name, str(len(own)), *(str(counts[o]) for o in outcomes), *figures])
    more = ("worst error (s)", "least lock", "least margin", "yaw flagged")
    return table(("MARS subjects", "recordings", *outcomes, *more), rows)


def strangers(recordings: list[Recording]) -> str:
    """Each capture with every other person's labels of the same exercise, and the yaw given."""
    results: dict[str, list] = {name: [] for name in GROUPS}
    for capture in recordings:
        seen = Sightings.of(capture)
        for other in recordings:
            if other.action == capture.action and other is not capture:
                track = as_kinect(joints_of(other), other.time_s)
                held_out = mars.HELD_OUT_SUBJECT in (capture.subject, other.subject)
                results[list(GROUPS)[held_out]].append(
                    pair(capture, track, PairingHints(yaw_degrees=0), seen)
                )
    verdicts = ("mismatch", "ambiguous_offset", "paired")
    rows = [
        [
            name,
            str(len(found)),
            *(str(sum(pairing.verdict == v for pairing in found)) for v in verdicts),
            f"{max(pairing.match.lock for pairing in found):.2f}",
            f"{max(pairing.match.margin for pairing in found):.1f}",
        ]
        for name, found in results.items()
    ]
    return table(("Another's labels", "pairs", *verdicts, "most lock", "most margin"), rows)


def walking() -> str:
    cases = {
        "height and tilt given": (Radar().elevation_bias, True),
        "nothing given, radar true in elevation": (0.0, False),
        "nothing given, radar reads 2.9° high": (Radar().elevation_bias, False),
    }
    rows = []
    for name, case in cases.items():
        errors = np.array(list(_walks(*case)))
        spans = (
            f"{np.median(e):.{d}f} ({e.max():.{d}f})"
            for e, d in zip(errors.T, (1, 1, 1, 3), strict=False)
        )
        within = (errors[:, :2] <= 5).all(axis=1) & (errors[:, 2] <= 3) & (errors[:, 4] == 1)
        rows.append([name, f"{within.sum()} of {len(errors)}", *spans])
    figures = ("joints (cm)", "radar's place (cm)", "rotation (°)", "offset (s)")
    return table(("Simulated walking: median (worst)", "within 5 cm and 3°", *figures), rows)


def _walks(elevation_bias: float, mounting_given: bool) -> Iterator[list[float]]:
    """A 10 Hz radar, 0.8 to 1.6 m high, and a tilted 30 Hz camera anywhere, facing any way."""
    for seed in WALKS:
        rng = np.random.default_rng(seed)
        mounting = Mounting(rng.uniform(0.8, 1.6), rng.uniform(0, 15))
        radar = Radar(mounting=mounting, elevation_bias=elevation_bias)
        motion = perform(Physique.draw(rng), "walk", int((WALK_S + MOST_SHIFT_S) * RATE), rng)
        room = in_skeleton(place(motion, 0.4, radar, rng), MARS_19)
        shift = round(rng.uniform(-MOST_SHIFT_S, MOST_SHIFT_S) * RATE)
        seen, posed = (room[max(s, 0) :][: int(WALK_S * RATE)] for s in (-shift, shift))
        capture = record("walk", mounting.to_sensor(seen), MARS_19, RATE, radar, rng)

        angles = rng.uniform((-180, -15, -3), (180, 15, 3))
        turn = Rotation.from_euler("zxy", angles, degrees=True).as_matrix()
        origin = rng.uniform(-2, 2, 3)
        exact = posed @ turn.T + origin
        time_s = np.arange(len(exact)) / RATE
        track = as_kinect(exact + rng.normal(0, 0.005, exact.shape), time_s)
        found = pair(
            replace(capture, mounting=mounting if mounting_given else None), track, PairingHints()
        )

        gaps = exact @ found.rotation.T + found.translation - mounting.to_sensor(posed)
        radar_at = turn @ (0, 0, mounting.height_m) + origin
        twist = Rotation.from_matrix(found.rotation @ turn @ mounting.rotation)
        yield [
            100 * np.linalg.norm(gaps, axis=-1).mean(),
            100 * np.linalg.norm(found.rotation @ radar_at + found.translation),
            np.degrees(twist.magnitude()),
            abs(found.match.offset_s - shift / RATE),
            found.verdict == "paired",
        ]


def phone_takes(recordings: list[Recording], mmpose: Path | None) -> dict[str, list[Recording]]:
    takes = {}
    for name, subjects in GROUPS.items():
        people = [in_a_level_room([r for r in recordings if r.subject == s]) for s in subjects]
        takes[f"MARS {name}, one exercise"] = [r for own in people for r in own]
        takes[f"MARS {name}, all exercises"] = [
            joined([part(r, start, start + PIECE) for r in own])
            for own in people
            for start in range(0, 4 * PIECE, PIECE)
        ]
    if mmpose:
        dataset = mmpose_nlp.read(mmpose)
        training, validation, test = (pieces_of(dataset, "by_clip", s) for s in SUBSETS)
        for name, clips in (("training (tuned on)", training), ("held out", validation + test)):
            clips, count = in_a_level_room(clips, steady_s=0.5), len(clips) // 12
            # Each set of clips is filmed twice, in opposite orders.
            orders = [clips[i::count][::way] for i in range(count) for way in (1, -1)]
            takes[f"mmPose-NLP {name}"] = [joined(order, CLIP_GAP_S) for order in orders]
    return takes


def phone(takes: dict[str, list[Recording]]) -> str:
    """The phone stands anywhere within 40° of the radar's view, and starts at any time."""
    outcomes, rows = ("to one frame", "flagged", "wrong, unflagged"), []
    forms = {"Kinect, for comparison": False, **FORMS}
    for (name, own), (form, hip_centred) in itertools.product(takes.items(), forms.items()):
        counts, errors = Counter[str](), []
        for seed, whole in enumerate(own):
            shift_s = np.random.default_rng(seed).uniform(-1, 1) * min(
                MOST_SHIFT_S, whole.time_s[-1] / 4
            )
            cut = int(np.searchsorted(whole.time_s, abs(shift_s)))
            capture, labels = (
                (whole, part(whole, cut)) if shift_s > 0 else (part(whole, cut), whole)
            )
            camera, track = filmed(labels, seed, hip_centred)
            if form not in FORMS:
                track = as_kinect(joints_of(labels), labels.time_s)
            found = pair(capture, track, PairingHints(facing_radar=True))
            error_s = abs(found.match.offset_s - np.sign(shift_s) * whole.time_s[cut])
            is_right = error_s <= 1 / whole.frame_rate + 1e-6
            counts[outcomes[1 if found.verdict != "paired" else 0 if is_right else 2]] += 1
            if found.verdict == "paired":
                gaps = found.joints - joints_of(capture)
                pose_m = np.nanmean(np.linalg.norm(gaps - gaps[:, :1], axis=-1))
                yaw = abs(found.match.placement.yaw - camera.yaw_degrees)
                errors.append((error_s, 1000 * pose_m, yaw))
        figures = ["", "", ""]
        if errors:
            (worst_s, _, _), (_, pose_mm, yaw) = np.max(errors, axis=0), np.median(errors, axis=0)
            figures = [f"{worst_s:.3f}", f"{pose_mm:.0f}", f"{yaw:.0f}"]
            figures[1:] = figures[1:] if form in FORMS else ["", ""]
        rows.append([name, form, str(len(own)), *(str(counts[o]) for o in outcomes), *figures])
    more = ("worst error (s)", "labels' root-aligned error (mm)", "yaw error (°)")
    return table(("Real radar, simulated phone", "labels", "takes", *outcomes, *more), rows)


def phone_strangers(recordings: list[Recording]) -> str:
    """Each capture with a film of every other person doing the same exercise."""
    results: dict[tuple[str, str], list] = {(name, form): [] for name in GROUPS for form in FORMS}
    for seed, other in enumerate(recordings):
        tracks = {f: filmed(in_a_level_room([other])[0], seed, FORMS[f])[1] for f in FORMS}
        for capture in recordings:
            if other.action == capture.action and other is not capture:
                group = list(GROUPS)[mars.HELD_OUT_SUBJECT in (capture.subject, other.subject)]
                seen, known = (
                    Sightings.of(capture),
                    PairingHints(facing_radar=True, mirrored="neither"),
                )
                for form, track in tracks.items():
                    results[group, form].append(pair(capture, track, known, seen))
    rows = [
        [*key, str(len(found)), str(sum(pairing.verdict == "paired" for pairing in found))]
        for key, found in results.items()
    ]
    return table(("Another's labels, simulated phone", "labels", "pairs", "paired"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.pairing")
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("--mmpose_nlp", type=Path, help="a clone of it, for the section phone")
    names = ("offsets", "strangers", "walking", "phone", "phone_strangers")
    parser.add_argument("--only", choices=names, action="append")
    flags = parser.parse_args()
    subjects = {subject for group in GROUPS.values() for subject in group}
    recordings = [r for r in recordings_of(mars.read(flags.mars)) if r.subject in subjects]
    sections = {
        "offsets": lambda: offsets(recordings),
        "strangers": lambda: strangers(recordings),
        "walking": walking,
        "phone": lambda: phone(phone_takes(recordings, flags.mmpose_nlp)),
        "phone_strangers": lambda: phone_strangers(recordings),
    }
    for name in flags.only or sections:
        print(sections[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
