"""Runs that were never trained, whose errors are known, on data with awkward names; and
what their pages show."""

import html
import re
from dataclasses import replace
from unittest import mock
from xml.etree import ElementTree

import numpy as np

from data_pipeline.io.files import write_json
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Piece
from data_pipeline.simulate.dataset import simulate_recording
from data_pipeline.skeletons import SMPL_22
from tests.support import facts
from w2b_tf.evaluation.pose.analysis import Predictions
from w2b_tf.evaluation.scores import scored
from w2b_tf.families.wave2body.presets import SMALL
from w2b_tf.training.run import RECORD, RESULT, DataLink, Plan, Record, Run, StageResult

MARKUP = "</script><img src=x onerror=alert(1)>"
ACTIONS = (MARKUP, r"$\frac$ & 5% _a_ | #b", '=HYPERLINK("x")', "_歩く é")
FRAMES = (4, 8, 12, 16)  # Of the test recordings, one for each action.
GROUPS = {ACTIONS[1]: ACTIONS[:2], ACTIONS[2]: ACTIONS[2:]}


def awkward_data(folder):
    recordings = [
        replace(simulate_recording(0, "squat", n, 0), name=f"{MARKUP}{i}", action=a, subject=MARKUP)
        for i, (a, n) in enumerate(zip(("taught", *ACTIONS), (9, *FRAMES), strict=True))
    ]
    first, *tested = (Piece(r.name, 0, len(r)) for r in recordings)
    taught = {"train": [first._replace(start=6)], "validation": [first._replace(stop=6)]}
    splits = {"one": taught | {"test": tested}, "two": taught | {"test": tested[:1]}}
    write_store(Dataset(recordings, splits, simulated=True, action_groups=GROUPS), folder, "test")
    return folder


def made_up_run(folder, data, errors_mm, name="small", settings=(), subset="test", **changes):
    """Every joint is out to the right by its test recording's entry in `errors_mm`."""
    recipe = SMALL.changed(*settings)
    plan = Plan(DataLink.to(data, folder), True, "one", (), (), name, recipe, 0, facts(SMPL_22))
    plan = replace(plan, **changes)
    write_json(folder / RECORD, Record(1, plan, plan.stage_keys()))
    run = Run(folder)
    for stage in recipe.stages():
        result = StageResult(1, getattr(recipe, stage).steps, 30.0 + plan.seed, 1, {}, {})
        write_json(run.stage_folder(stage) / RESULT, result)

    def predict(_, data, subset):
        positions = data.store.all_positions(data.source(subset).pieces)
        shifts = np.array(errors_mm)[data.store.recording_of(positions) - 1] / 1000
        joints = data.store.labels(positions)[0] + shifts[:, None, None] * [1, 0, 0]
        return Predictions(positions, joints, None)

    model = mock.Mock(spec=["spec"])
    model.spec.input = recipe.input
    family = mock.patch.multiple(plan.family, predict=predict, diagnostics=lambda *_: {})
    with family, mock.patch("w2b_tf.training.loading.load_model", return_value=model):
        scored(run, subset)
    return run


def table_rows(page):
    rows = (re.findall(r"<t[dh].*?>(?:<div>)?(.*?)</", row) for row in page.split("<tr>")[1:])
    return [[html.unescape(cell) for cell in row] for row in rows]


def plot_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]
