from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.loading.examples import Source
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Piece
from data_pipeline.store.points import Store
from tests.support import numbered_recording
from w2b_tf.evaluation.pose.analysis import Analysis
from w2b_tf.evaluation.pose.tokens import Tokens, control_pairs, token_recall


def analyse(folder, recordings, pieces, shifts_mm, skipped=()):
    write_store(Dataset(recordings), folder, "test")
    store = Store(folder)
    positions = np.delete(store.all_positions(pieces), list(skipped))
    true = store.labels(positions)[0].astype(float)
    predicted = true + np.array(shifts_mm)[:, None, None] * [0, 0.001, 0]
    return Analysis(Source(store, pieces), positions, predicted, true[0])


def test_jitter_crosses_no_gap_piece_recording_or_unlabelled_frame(tmp_path):
    # The second recording's clock goes on from the first's.
    recordings = [
        numbered_recording("a", [0, 1, 2, 4, 5, 6, 7, 8, 9]),
        numbered_recording("b", range(10, 17)),
    ]
    pieces = [Piece("a", 0, 6), Piece("a", 6, 9), Piece("b", 0, 7)]
    jumps = np.repeat([0.0, 500, 100, 900, 300], 3)
    jumps[1] += 5

    analysis = analyse(tmp_path, recordings, pieces, jumps, skipped=[12])

    totals = [recording.totals["jitter_mm"] for recording in analysis.recordings()]
    np.testing.assert_allclose(totals, [(19 * 10, 19 * 3), (0, 19 * 2)], atol=1e-6)
    assert analysis.summary()["jitter_mm"] == pytest.approx(10 / 5)
    assert analysis.summary()["true_jitter_mm"] == pytest.approx(0, abs=1e-6)
    assert np.diff([frame.time_s for frame in analysis.clip()]) == pytest.approx([0.1, 0.1])


def test_errors_by_points_and_examples_from_low_to_high(tmp_path):
    points = np.random.default_rng(0).permutation(21)
    recordings = [numbered_recording("first", [0]), numbered_recording("a", range(21), points)]

    analysis = analyse(tmp_path, recordings, [Piece("a", 0, 21)], 100 - points)

    summary = analysis.summary()
    found = [(r["fewest"], r["most"], r["frames"], r["mpjpe_mm"]) for r in summary["per_points"]]
    fifths = [(n, n + 3, 4, 100 - n - 1.5) for n in (1, 5, 9, 13, 17)]
    np.testing.assert_allclose(found, [(0, 0, 1, 100), *fifths])
    errors = [example["mpjpe_mm"] for example in summary["examples"]]
    assert errors == pytest.approx([81, 85, 90, 95, 99, 100])
    worst = analysis.examples()[-1]
    assert (worst.recording, worst.frame, worst.points) == ("a", points.argmin(), [])
    assert np.subtract(worst.predicted, worst.true).tolist() == [[0, 100, 0]] * 19


def test_a_lone_frame_with_a_lone_root_has_no_bones_and_no_jitter(tmp_path):
    recording = numbered_recording("a", [0])
    poses = replace(recording.poses, valid=np.arange(19).reshape(1, 1, 19) == 0)
    analysis = analyse(tmp_path, [replace(recording, poses=poses)], [Piece("a", 0, 1)], [7])
    summary = analysis.summary()
    assert (summary["mpjpe_mm"], summary["bone_mm"], summary["jitter_mm"]) == (7, None, None)
    assert analysis.clip()[0].true == [(0, 0, 0)] + [None] * 18


def test_token_recall_worked_by_hand():
    # One slot a part. The codes nearest every prediction are 0 to 4, in that order.
    true = np.array([[0, 0, 0, 0, 0], [0, 0, 0, 2, 4], [0, 0, 0, 9, 9], [0, 1, 9, 9, 9]])
    tokens = Tokens(np.tile(np.arange(5), (4, 5, 1)), true, errors=np.array([10, 30, 20, 40]))

    found = token_recall(tokens, [1] * 5, np.array([*"aaaa"]), np.array([*"xxyy"]))

    paired = found["recall"]["paired"]
    assert [paired[top] for top in ("top1", "top3", "top5")] == [12 / 20, 14 / 20, 15 / 20]
    assert paired["per_part"]["right_leg"] == {"top1": 0.75, "top3": 1, "top5": 1}
    # Against the errors' ranks 1, 3, 2, 4, the misses' are 1, 2.5, 2.5, 4 and then 1, 2, 3, 4.
    assert found["spearman"]["top1"] == pytest.approx(4.5 / (4.5 * 5) ** 0.5)
    assert found["spearman"]["top3"] == pytest.approx(1 - 6 * 2 / (4 * 15))
    assert found["recall"]["other_subject"] is None
    assert "other-subject" in found["notes"][0]


def test_the_controls_expose_a_model_that_knows_only_the_action():
    subjects, actions = np.repeat([*"abc"], 8), np.tile([*"xy"], 12)
    true = np.tile((actions == "x")[:, None], 5).astype(int)
    found = token_recall(Tokens(true[..., None], true, np.arange(24)), [1] * 5, subjects, actions)
    recall = {name: figures["top1"] for name, figures in found["recall"].items()}
    assert recall == {"paired": 1, "other_subject": 1, "other_action": 0}
    assert found["spearman"]["top1"] is None


@pytest.mark.parametrize(
    ("sizes", "paired"), [((5, 5), 10), ((3, 4, 6), 13), ((2, 9, 1), 6), ((7,), 0)]
)
def test_a_control_pairs_as_many_frames_as_it_can_one_to_one(sizes, paired):
    other = np.tile(np.repeat([*"abc"][: len(sizes)], sizes), 3)
    same = np.repeat(["x", "y", ""], sum(sizes))

    frames, partners = control_pairs(same, other)

    assert len(set(frames)) == len(frames) == 2 * paired
    assert sorted(partners) == sorted(frames)
    assert (same[frames] == same[partners]).all()
    assert (other[frames] != other[partners]).all()
    np.testing.assert_array_equal(control_pairs(same, other), (frames, partners))


def test_a_control_pairs_each_action_with_every_other_alike():
    actions = np.repeat([*"abcd"], 600)
    frames, partners = control_pairs(np.full(2400, "person"), actions)
    counts = Counter(zip(actions[frames], actions[partners], strict=True))
    assert list(counts.values()) == pytest.approx([200] * 12, rel=0.25)
