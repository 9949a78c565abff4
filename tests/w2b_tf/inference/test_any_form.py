"""However a real capture is saved, it gives its poses, or a refusal whose advice gives them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import data_pipeline
import w2b_tf
from data_pipeline.errors import InputError
from tests.support.conventions import AXES, Table, advised, save, scaled, table_of, turned
from tests.support.recordings import part

TRIALS = 40
DOPPLER_STEP_MPS = 0.356  # Of MARS's radar.


class Form(NamedTuple):
    change: Callable[[Table], Table] = lambda table: table
    # The flags that its owner could give if asked. A form with none must be read unasked.
    truth: dict[str, object] = {}  # noqa: RUF012


def as_bins(table):
    return table | {"Doppler": np.round(table["Doppler"] / DOPPLER_STEP_MPS).astype(int)}


def timed(spell):
    return Form(lambda table: table | {"Time": np.array([spell(t) for t in table["Time"]])})


def dated(spelling, cut=None):
    start = datetime(2029, 12, 31, 23, 59, 55)
    return timed(lambda t: (start + timedelta(seconds=t)).strftime(spelling)[:cut])


def counted(bits):
    return Form(lambda table: table | {"Frame": (table["Frame"] - 25) % 2**bits})


def ordered(rows_of):
    return Form(lambda table: {name: column[rows_of(table)] for name, column in table.items()})


# One of each is drawn, and they are applied in this order. Each list starts with the clean form.
# A mirrored x or z alone is in none of them: no cloud shows it, and only --axes can say so.
FORMS = {
    "axes": [Form(), *(Form(partial(turned, axes=a), {"axes": a}) for a in list(AXES)[1:])],
    "lengths": [
        Form(),
        Form(partial(scaled, lengths=1000)),
        Form(partial(scaled, lengths=100), {"unit": "cm"}),
        Form(partial(scaled, lengths=1 / 0.0254), {"unit": "in"}),
    ],
    "Doppler's unit": [
        Form(),
        Form(partial(scaled, doppler=100)),
        Form(partial(scaled, doppler=1000)),
        Form(as_bins, {"doppler_unit": DOPPLER_STEP_MPS}),
    ],
    "Doppler's sign": [Form(), Form(partial(scaled, doppler=-1))],
    "time spelling": [
        Form(),
        timed(lambda t: f"{1.8e9 + t:.3f}"),
        timed(lambda t: f"{1.8e12 + t * 1e3:.0f}"),
        dated("%Y-%m-%dT%H:%M:%S.%f"),
        dated("%H:%M:%S.%f", -3),
        dated("%M:%S.%f", -5),
    ],
    "counter width": [Form(), counted(8), counted(16), counted(32)],
    "row order": [
        Form(),
        ordered(lambda table: slice(None, None, -1)),
        ordered(lambda table: np.argsort(table["X"], kind="stable")),
        ordered(lambda table: np.argsort(table["Frame"].astype(str), kind="stable")),
        ordered(lambda table: np.random.default_rng(0).permutation(len(table["X"]))),
    ],
}


@pytest.fixture(scope="module")
def squats(real_mars):
    recording = next(r for r in real_mars.recordings if r.name == "subject4/radar_data6")
    return table_of(part(recording, 100, 220))


@pytest.fixture(scope="module")
def poses():
    estimator = w2b_tf.load(runtime="litert")

    def of(recording):
        return np.array([p.joints for _, people in estimator.predict(recording) for p in people])

    return of


@pytest.fixture(scope="module")
def clean(squats, poses, tmp_path_factory):
    joints = poses(data_pipeline.read(save(tmp_path_factory.mktemp("clean") / "a.csv", squats)))
    assert len(joints) > 100
    return joints


@pytest.mark.parametrize("seed", range(TRIALS))
def test_any_form_gives_the_clean_poses(squats, poses, clean, tmp_path, seed):
    rng, table, truth = np.random.default_rng(seed), squats, {}
    for forms in FORMS.values():
        # The clean form often, so that each other one is also met with little else amiss.
        form = forms[rng.integers(len(forms)) if rng.random() < 0.7 else 0]
        table, truth = form.change(table), truth | form.truth
    path, flags = save(tmp_path / "a.csv", table), {}
    while True:
        try:
            recording = data_pipeline.read(path, **flags)
            break
        except InputError as error:
            advice = advised(str(error), truth)
            if advice.keys() <= flags.keys():
                raise
            flags |= advice
    found = poses(recording)
    assert found.shape == clean.shape
    assert np.linalg.norm(found - clean, axis=-1).max() < 0.03
