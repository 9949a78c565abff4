"""`w2b pair` with one camera's labels. The radar and the phone are simulated."""

import csv
import functools
import json
from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from data_pipeline.mocap.camera_json import read_clip
from data_pipeline.mounting import Mounting
from data_pipeline.options import Options
from data_pipeline.pairing.pair import PairingHints, pair
from data_pipeline.pairing.track import JOINT, SkeletonTrack
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.radar import record
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from data_pipeline.store.points import Store
from tests.support import w2b
from tests.support.phone import FOCAL, NAMES, Phone, film, write_labels
from tests.support.recordings import joints_of

MOUNTING = Mounting(1.2, 8)
LATE = 100  # Samples by which the phone starts after the radar.
EXERCISES = "both_arms+left_arm+squat+march+left_arm+jumping_jack+both_arms+squat"
TOLD = PairingHints(offset_s=LATE / RATE, within_s=0.2, facing_radar=True, mirrored="neither")


@functools.cache
def scene(activity, seed=0):
    rng = np.random.default_rng(seed)
    physique, parts = Physique.draw(rng), activity.split("+")
    motion = np.concatenate([perform(physique, a, int(80 * RATE / len(parts)), rng) for a in parts])
    room = in_skeleton(motion + np.array([0.3, 3.4, 0]), MARS_19)
    return record(
        "take", MOUNTING.to_sensor(room), MARS_19, RATE, Radar(mounting=MOUNTING), rng
    ), room


def shot(room, noise=1.0):
    rng = np.random.default_rng(1)
    phone = Phone.watching(room, rng)
    return phone, film(room[LATE:], np.arange(len(room) - LATE) / RATE, phone, rng, noise)


@pytest.fixture
def read(tmp_path):
    return lambda labels: read_clip(write_labels(tmp_path / "labels.json", labels), Options())


@pytest.fixture
def command(tmp_path, capsys):
    def command(capture, labels, flags=""):
        point_csv.write(tmp_path / "radar.csv", capture)
        files = f"{tmp_path}/radar.csv {labels} --out {tmp_path}/data"
        code = w2b(f"pair {files} --height 1.2 --tilt 8 --within 6 --json {flags}")
        out, message = capsys.readouterr()
        return code, json.loads(out or "null"), message

    return command


def errors_m(joints, true):
    """Of the pelvis, and of the pose about it."""
    gaps = joints - true
    return (np.nanmean(np.linalg.norm(g, axis=-1)) for g in (gaps[:, 0], gaps - gaps[:, :1]))


def stored(folder, capture):
    store = Store(folder)
    joints, valid = store.labels(range(len(store.index)))
    return np.where(valid[..., None], joints, np.nan), joints_of(capture)[store.index["number"]]


def test_a_faultless_model_and_a_known_lens_give_the_joints_from_the_camera(read):
    _, room = scene("walk")
    phone, labels = shot(room, noise=0)
    labels["w2b_camera"] |= {"fx": FOCAL, "fy": FOCAL}
    motion = read(labels)
    limbs = [i for name, i in JOINT.items() if name.endswith(("wrist", "knee", "shoulder"))]
    true = SkeletonTrack(np.arange(len(room) - LATE) / RATE, room[LATE:]).at(motion.time_s)
    true = ((true - phone.place) @ phone.rotation)[..., [0, 2, 1]] * (0.98, 0.98, -0.98)
    gaps = np.linalg.norm(joints_of(motion) - true, axis=-1)[:, limbs]
    assert gaps[motion.poses.valid[:, 0, limbs]].mean() < 0.005


def test_walking_gives_the_offset_and_the_phones_pose(command, tmp_path):
    capture, room = scene("walk")
    phone, labels = shot(room)
    code, report, _ = command(capture, write_labels(tmp_path / "labels.json", labels))

    assert (code, report["position_from"]) == (0, "radar")
    assert report["offset_s"] == pytest.approx(LATE / RATE, abs=0.1)
    assert report["yaw_degrees"] == pytest.approx(phone.yaw_degrees, abs=4)
    assert np.linalg.norm(report["camera_m"] - MOUNTING.to_sensor(phone.place)) < 0.6
    root_m, pose_m = errors_m(*stored(tmp_path / "data", capture))
    assert root_m < 0.1
    assert pose_m < 0.1


def test_standing_with_the_arms_down_removes_the_bias_in_depth(read):
    capture, room = scene(EXERCISES)
    erring, faultless = (pair(capture, read(shot(room, noise)[1]), TOLD) for noise in (1, 0))
    gaps = erring.joints - faultless.joints
    wrist = np.nanmean(gaps[:, JOINT["left_wrist"]] - gaps[:, JOINT["left_shoulder"]], axis=0)
    assert np.linalg.norm(wrist) < 0.05  # The model's own is 0.15.


def test_the_stature_gives_the_scale(read):
    capture, room = scene(EXERCISES)
    labels = shot(room)[1]
    for annotation in labels["annotations"]:
        points = np.reshape(annotation["keypoints_3d"], (-1, 4)) * (0.8, 0.8, 0.8, 1)
        annotation["keypoints_3d"] = points.tolist()
    span = [JOINT["left_shoulder"], JOINT["left_ankle"]]
    true_m = np.median(np.linalg.norm(np.diff(room[:, span], axis=1), axis=-1))
    found = pair(capture, read(labels), replace(TOLD, stature_m=true_m / 0.78))
    lengths = np.linalg.norm(np.diff(found.joints[:, span], axis=1), axis=-1)
    assert np.nanmedian(lengths) == pytest.approx(true_m, rel=0.04)


def test_someone_else_is_refused_and_so_is_a_mirror_image(read):
    hints = PairingHints(within_s=6, facing_radar=True)
    other = read(shot(scene(EXERCISES, 1)[1])[1])
    assert pair(scene(EXERCISES)[0], other, hints).verdict == "mismatch"
    capture, room = scene(EXERCISES)
    selfie = read(shot(room[:, MARS_19.mirror] * (-1, 1, 1))[1])
    assert pair(capture, selfie, hints).verdict == "mirrored"
    assert pair(capture, selfie, replace(hints, mirrored="skeletons")).verdict == "paired"


def test_cocos_points_about_the_hips_pair_and_only_what_was_seen_is_a_label(command, tmp_path):
    capture, room = scene(EXERCISES)
    labels = shot(room)[1]
    with (tmp_path / "landmarks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *(f"{n}_{a}" for n in NAMES[:17] for a in (*"xyz", "visibility"))])
        for annotation in labels["annotations"]:
            time_s = labels["images"][annotation["image_id"]]["time_s"]
            points = np.reshape(annotation["keypoints_3d"], (-1, 4))[:17]
            if 10 < time_s < 20:
                points[NAMES.index("left_wrist")] = (0.9, 0.9, 0.9, 0.1)
            writer.writerow([time_s, *points.ravel()])

    code, report, message = command(capture, tmp_path / "landmarks.csv")
    assert (code, report["verdict"]) == (1, "ambiguous_yaw")
    assert "about the hips" in message
    code, report, _ = command(capture, tmp_path / "landmarks.csv", "--facing_radar")

    assert (code, report["offset_s"]) == (0, pytest.approx(LATE / RATE, abs=0.1))
    joints, true = stored(tmp_path / "data", capture)
    assert max(errors_m(joints, true)) < 0.1
    time_s = Store(tmp_path / "data").index["time_s"] - LATE / RATE
    known = np.isfinite(joints[(time_s > 10.5) & (time_s < 19.5), :, 0]).mean(axis=0)
    assert known[JOINT["left_wrist"]] == 0
    assert known[JOINT["right_wrist"]] > 0.7
    foot, ankle = JOINT["left_foot"], JOINT["left_ankle"]
    toes, true_toes = (np.nanmean(j[:, foot] - j[:, ankle], axis=0) for j in (joints, true))
    assert np.linalg.norm(toes - true_toes) < 0.06


def test_a_joint_weighs_as_much_as_it_scores():
    _, room = scene(EXERCISES)
    time_s, scores = np.arange(60) / RATE, np.ones((60, 19))
    scores[:, JOINT["left_wrist"]] = 0.25
    plain, scored = (
        SkeletonTrack(time_s, room[:60], s).reflectors().shares[30] for s in (None, scores)
    )
    ratios = np.sort(scored / plain)
    np.testing.assert_allclose(ratios / ratios[-1], [0.25] * 3 + [1] * (len(ratios) - 3), rtol=1e-4)


def test_ids_that_never_meet_are_one_body_and_faults_are_named(read):
    labels = shot(scene(EXERCISES)[1][:200])[1]
    own = labels["annotations"]
    for annotation in own[40:]:
        annotation["track_id"] = 3
    passer_by = [annotation | {"track_id": 2} for annotation in own[30:50]]
    motion = read(labels | {"annotations": own + passer_by})
    assert motion.poses.valid[:, :, 0].sum(axis=0).tolist() == [len(own), 20]

    for annotations, advice in (
        (own + own[:1], "`track_id` of their own"),
        ([own[0] | {"keypoints_3d": None}], "w2b label"),
        ([own[0] | {"keypoints_3d": [1, 2]}], "each of 19 points"),
    ):
        with pytest.raises(InputError, match=advice):
            read(labels | {"annotations": annotations})


def test_a_trc_file_about_the_hips_pairs_and_a_passer_by_does_not(command, read, tmp_path):
    capture, room = scene(EXERCISES)
    labels = shot(room)[1]
    lines = ["NumFrames\tUnits", "0\tm", "Frame#\tTime\t" + "\t\t\t".join(NAMES)]
    for annotation in labels["annotations"]:
        image = labels["images"][annotation["image_id"]]
        points = np.reshape(annotation["keypoints_3d"], (-1, 4))[:, :3] * (1, -1, -1)
        lines.append("\t".join(map(str, [image["id"], image["time_s"], *points.ravel()])))
    (tmp_path / "landmarks.trc").write_text("\n".join(lines))
    code, report, _ = command(capture, tmp_path / "landmarks.trc", "--facing_radar --within 4")
    assert (code, report["offset_s"]) == (0, pytest.approx(LATE / RATE, abs=0.1))

    labels["annotations"].append(labels["annotations"][0] | {"track_id": 2})
    assert pair(capture, read(labels), TOLD).bodies == (1,)
