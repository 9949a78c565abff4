"""Helpers that several test files share."""

import shutil
from pathlib import Path

import numpy as np

from data_pipeline.records import TI_CHANNELS, Poses, Recording
from data_pipeline.skeletons import MARS_19
from w2b_tf.cli import main
from w2b_tf.models.config import PoseStatistics
from w2b_tf.training.registry import family_of
from w2b_tf.training.run import Run

ROOT = Path(__file__).parents[2]
STAGES = ("radar_tokenizer", "body_tokenizer", "translator", "localization")

# Recipe `small`, shrunk, with dropout on so that its seeds matter.
TINY = [
    "input.frames=3",
    "input.patches=6",
    "input.patch_points=4",
    "model.radar.layers=0",
    "model.radar.dropout=0.1",
    "model.body.codes=8",
    "model.body.hidden=16",
    "model.body.dropout=0.1",
    "model.translator.self_layers=0",
    "model.translator.dropout=0.1",
    "translator.tune_radar=false",
    *(f"{stage}.{s}" for stage in STAGES for s in ("steps=30", "batch=16", "validations=2")),
]
TINY_STREAM = [
    "simulated_minutes=0.5",
    "input.frames=4",
    "input.max_points=24",
    "model.radar.point_widths=8,16",
    "model.radar.width=16",
    "model.body.codes=8",
    "model.body.hidden=16",
    "model.translator.width=16",
    *(
        f"{stage}.{setting}"
        for stage in (*STAGES, "calibration")
        for setting in ("steps=30", "batch=8", "validations=1")
    ),
]


def w2b(line):
    try:
        return main.run(line.split())
    except SystemExit as exit:
        return exit.code


def facts(skeleton=MARS_19, attributes=1, origin=(0, 0, 0)):
    return PoseStatistics(
        skeleton=skeleton,
        frame_rate=10,
        intensity="linear",
        origin=origin,
        joint_box=((-1, 1, -1), (1, 3, 1)),
        attribute_scales=(1,) * attributes,
    )


def numbered_recording(name, numbers, lengths=None, labelled=True):
    """Every value in a frame, of points and joints alike, is the frame's number."""
    numbers = np.array(numbers)
    lengths = np.array([2] * len(numbers) if lengths is None else lengths)
    points = np.repeat(numbers, lengths)[:, None] * np.ones(5)
    joints = numbers[:, None, None] * np.ones((19, 3))
    poses = Poses.of_one_person(joints, MARS_19) if labelled else None
    return Recording(
        name, points.astype("f"), lengths, numbers, numbers / 10, TI_CHANNELS, 10, "linear", poses
    )


def copy_run(run, folder, without=()):
    shutil.copytree(run.folder, folder)
    copy = Run(folder)
    for stage in without:
        shutil.rmtree(copy.stage_folder(stage))
    return copy


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def stage_weights(run, stage):
    with np.load(run.stage_folder(stage) / "weights.npz") as file:
        return dict(file)


def make_model(recipe, statistics, seed=0):
    return family_of(recipe).build_model(recipe, statistics, seed)


def stage_of(name, model, data, recipe):
    return family_of(recipe).make_stage(name, model, data, recipe)
