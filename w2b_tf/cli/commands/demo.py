"""Simulate, train every stage, evaluate, export, predict and draw."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import data_pipeline
import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, require_unused
from w2b_tf.console import import_tensorflow
from w2b_tf.tasks import HEATMAP, POINTS

TASKS = {"points": POINTS, "heatmap": HEATMAP}  # As `w2b simulate` names them.
_MARK = ".w2b-demo"
_NEW_PERSON = 1000  # Not one of the simulated data set's.


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--task", choices=TASKS, default="points", help="clouds (default), or MMVR's heatmaps"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="by default runs/demo, or runs/heatmap_demo"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )


def run(flags: Namespace) -> None:
    from w2b_tf.training.request import make_request
    from w2b_tf.training.run import RECORD, Run

    task = TASKS[flags.task]
    out = flags.out or Path("runs", task.demo_recipe)
    if not (out / _MARK).exists():  # An earlier demo goes on; anything else is the user's.
        require_unused(out, "--out")
    elif (out / "run" / RECORD).exists() and Run(out / "run").plan.task is not task:
        raise InputError(f"{out}: has the demo of another --task. Choose another --out.")
    request = make_request(out / "run", recipe=task.demo_recipe, settings=flags.set)
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()

    import_tensorflow()
    from w2b_tf.evaluation.evaluate import evaluate
    from w2b_tf.serving.export import export
    from w2b_tf.training.train import tensorboard_command, train

    trained = train(request)
    report = evaluate(trained)
    with atomic_write(out / "evaluation.json") as draft:
        draft.write_text(json.dumps(report, indent=1))
    version = export(trained, out / "model")
    verdict, *files = task.show_demo(version, report, out)
    print(
        f"{task.format_report(report, detailed=False)}\n\n{verdict}",
        f"Run:       {trained.folder}",
        f"Model:     {version}",
        *files,
        f"Curves:    {tensorboard_command(trained)}",
        sep="\n",
    )


def show_poses(version: Path, report: dict[str, Any], out: Path) -> list[str]:
    from data_pipeline.captures import point_csv
    from data_pipeline.simulate.dataset import simulate_recording
    from w2b_tf.inference.outputs.context import Context
    from w2b_tf.inference.outputs.formats import write_poses
    from w2b_tf.viz.animation import write_animation
    from w2b_tf.viz.moments import Clip, Moment

    scene = simulate_recording(_NEW_PERSON, "jumping_jack", frames=80)
    assert scene.poses is not None
    point_csv.write(out / "capture.csv", scene)
    estimator = w2b_tf.load(version)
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


def show_people(version: Path, _: dict[str, Any], out: Path) -> list[str]:
    from data_pipeline.heatmaps.mmvr_files import read_recording, write_frame
    from data_pipeline.heatmaps.records import HeatmapFrame
    from data_pipeline.simulate.heatmaps.scenes import RoomScene
    from w2b_tf.families.heatmap.prediction import write_people

    frames, found, picture = out / "frames", out / "people.json", out / "demo.png"
    if not frames.exists():
        scene = RoomScene((_NEW_PERSON,), frames=45, people=2)
        with atomic_write(frames) as draft:
            draft.mkdir()
            for i in range(scene.frames):
                write_frame(draft, HeatmapFrame(i, scene.maps(i), scene.people(i)))
    write_people(w2b_tf.load(version), read_recording(frames), found, picture)
    return [
        "That is after a short training, in simulated rooms that it has not seen.",
        f"People:    {found}, from {frames}",
        f"Picture:   {picture}",
    ]
