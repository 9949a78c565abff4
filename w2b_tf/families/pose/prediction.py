"""`w2b predict` and the demo, with a model for point clouds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import logging

import data_pipeline
from data_pipeline.formats import read_and_describe
from data_pipeline.io.progress import progress
from data_pipeline.mounting import LEVEL_HEIGHT_M
from w2b_tf.families.family import Prediction
from w2b_tf.inference.estimator import Estimator
from w2b_tf.inference.outputs.context import Context
from w2b_tf.inference.outputs.formats import WRITERS, write_poses

_NEW_PERSON = 1000  # Not one of the simulated data set's.


def predict(job: Prediction, load: Callable[[], Estimator]) -> list[str]:
    recording, lines = read_and_describe(job.capture, job.options), []
    out, suffix, estimator = job.out, job.out.suffix.lower(), load()
    card = estimator.card
    if suffix not in WRITERS:
        logging.info("%s ends in none of %s, so it will be CSV.", out, ", ".join(WRITERS))

    context = Context(card, recording.frame_rate, recording.mounting, job.angles)
    frames = progress(estimator.predict(recording), len(recording), "frames", "Predicting")
    if job.room and suffix != ".trc":  # Its markers are on the floor anyway.
        frames = ((frame, [person.in_room() for person in people]) for frame, people in frames)
    files, seen, people = write_poses(out, context, frames)
    ids = f", under {people} id(s)" if card.tracked else ""
    lines.append(f"Wrote {out}: a pose for {seen:,} of {len(recording):,} frames{ids}.")
    if recording.mounting is None and seen and (found := estimator.mounting):
        lines.append(
            f"From the people seen, the radar is about {found.height_m:.1f} m high and "
            f"{found.tilt_degrees:.0f}° down. If you know better, give --height and --tilt."
        )
    elif suffix == ".trc" and recording.mounting is None:
        logging.info(
            "The floor is taken to be %g m below a level radar. If not, give --height and --tilt.",
            LEVEL_HEIGHT_M,
        )
    if files[1:]:
        whose = "It has whoever was seen most. " if people > 1 else ""
        lines.append(f"{whose}Beside it: {', '.join(path.name for path in files[1:])}.")
    if not seen and card.tracked:
        lines.append(
            "Nobody was found. A person has to move at least once to be told from furniture."
        )
    elif seen < len(recording) and card.crop_box:
        spans = (
            f"{a} {low:.1f} to {high:.1f}"
            for a, low, high in zip("xyz", *card.crop_box, strict=True)
        )
        lines.append(f"The others have no points where this model looks: {', '.join(spans)} m.")
    return lines


def show_demo(estimator: Estimator, report: dict[str, Any], out: Path) -> list[str]:
    from data_pipeline.captures import point_csv
    from data_pipeline.simulate.dataset import simulate_recording
    from w2b_tf.viz.animation import write_animation
    from w2b_tf.viz.moments import Clip, Moment

    scene = simulate_recording(_NEW_PERSON, "jumping_jack", frames=80)
    assert scene.poses is not None
    point_csv.write(out / "capture.csv", scene)
    skeleton = estimator.card.skeleton
    seen = list(estimator.predict(data_pipeline.read(out / "capture.csv")))
    write_poses(out / "poses.csv", Context(estimator.card, scene.frame_rate), seen)
    labels = scene.poses.joints
    moments = [Moment.of(frame, people, labels[frame.number]) for frame, people in seen]
    title = "Simulated radar, and a person the model has not seen"
    write_animation(out / "demo.gif", Clip(title, moments, skeleton, scene.poses.skeleton))
    share = report["mpjpe_mm"] / report["mean_pose"]["mpjpe_mm"]
    return [
        f"That is {share:.0%} of the mean pose's error, on simulated people it has not seen.",
        f"Poses:     {out / 'poses.csv'}, from {out / 'capture.csv'}",
        f"Animation: {out / 'demo.gif'}",
    ]
