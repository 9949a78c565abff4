"""`w2b label`: on tiny videos with a stand-in for the model, and on real ones with the real one."""

import contextlib
import json
import os
import socket
import sys
import zipfile
from fractions import Fraction

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO
from scipy import ndimage

from data_pipeline.camera import landmarker
from data_pipeline.camera.footage import open_footage
from data_pipeline.camera.identities import Identities
from data_pipeline.camera.landmarker import Landmarks
from data_pipeline.formats import read_dataset
from data_pipeline.options import Options
from tests.support import w2b
from tests.support.heatmap_miniatures import write_mmvr
from tests.support.phone import ERRORS_MM
from tests.support.triangulated import errors_mm, procrustes_mm

av = pytest.importorskip("av")
SHAPE = np.random.default_rng(0).uniform(0, 1, (33, 2))


def scene(*lefts):
    """Upright, 64 wide and 96 high. Each person is a bright bar, whose score is its brightness."""
    rgb = np.zeros((96, 64, 3), np.uint8)
    for left in lefts:
        rgb[8:56, left : left + 8] = 250 if left < 48 else 100
    return rgb


def write_video(path, frames, times_ms=None, turn=0, mirror=False, codec="libx264", **options):
    times_ms = times_ms or [40 * i for i in range(len(frames))]
    with av.open(str(path), "w", options=options) as container:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {"crf": "10"}
        stream = container.add_stream(codec, 25, quiet)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv420p10le" if codec == "libx265" else "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        for rgb, time_ms in zip(frames, times_ms, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
            frame.pts = time_ms
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def person_at(x, y=8, size=(8, 48), score=1.0, mask=None):
    if mask is None:
        mask = np.zeros((96, 96), bool)
        mask[y : y + size[1], int(x) : int(x) + size[0]] = True
    pose = np.column_stack([SHAPE - 0.5, np.zeros(33)])
    return Landmarks(SHAPE * size + (x, y), pose, np.full(33, score), mask)


def find_bars(rgb, time_s):
    blobs, _ = ndimage.label(rgb[..., 0] > 50)
    people = []
    for i, (rows, columns) in enumerate(ndimage.find_objects(blobs), start=1):
        size, mask = (columns.stop - columns.start, rows.stop - rows.start), blobs == i
        people.append(person_at(columns.start, rows.start, size, rgb[mask].mean() / 255, mask))
    return people[:: 1 if round(time_s * 25) % 2 else -1]


@pytest.fixture
def label(tmp_path, capsys):
    def label(source, flags="", weights=__file__):
        out = tmp_path / "labels.json"
        code = w2b(f"label {source} {f'--weights {weights}' * bool(weights)} --out {out} {flags}")
        message = capsys.readouterr().err
        assert (code == 0) == (not message)
        return message or json.loads(out.read_text())

    return label


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(landmarker, "pose_landmarker", lambda *_: contextlib.nullcontext(find_bars))


@pytest.mark.parametrize(
    ("turn", "mirror", "codec"),
    [
        (-90, False, "libx265"),
        (90, False, "libx264"),
        (180, False, "libx264"),
        (90, True, "libx264"),
    ],
)
def test_a_phones_video_comes_upright_on_its_own_clock(tmp_path, turn, mirror, codec):
    upright, times_ms = scene(8), [0, 33, 67, 200, 233]
    stored = np.rot90(upright[:, ::-1] if mirror else upright, -turn // 90)
    path = write_video(tmp_path / "a:b.mov", [stored] * 5, times_ms, turn, mirror, codec)
    footage = open_footage(path)
    pictures = list(footage.pictures)
    assert footage.count == 5
    assert [1000 * p.time_s for p in pictures] == pytest.approx(times_ms)
    np.testing.assert_array_equal(pictures[-1].rgb > 125, upright > 125)


def test_photos_come_upright_in_the_order_of_their_numbers(tmp_path, stand_in, label):
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be turned clockwise.
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 52
    for number in (8, 9, 10, 12):
        image = Image.fromarray(np.rot90(scene(number)))
        image.save(tmp_path / f"photos/IMG_{number}.JPG", exif=exif, quality=100)
    (tmp_path / "photos/._IMG_8.JPG").write_text("a Mac's")

    labels = label(tmp_path / "photos", "--frame_rate 10")

    assert [image["time_s"] for image in labels["images"]] == [0, 0.1, 0.2, 0.4]
    assert [a["bbox"] for a in labels["annotations"]] == [[n, 8, 8, 48] for n in (8, 9, 10, 12)]
    # 52 mm on film, whose 4:3 frame of the same diagonal is 34.6 mm wide.
    assert labels["w2b_camera"]["fx"] == pytest.approx(96 * 52 / 34.6, rel=0.01)


def test_the_file_is_coco_and_is_curated(tmp_path, stand_in, label):
    video = write_video(tmp_path / "take.mp4", [scene(2 + i, 20 + i, 38, 52) for i in range(6)])
    labels = label(video, "--exclude 36,0,48,96")

    assert labels["info"]["dropped"] == {"below_min_score": 6, "in_excluded_regions": 6}
    assert "Model-labelled" in labels["info"]["description"]
    coco = COCO(tmp_path / "labels.json")
    tracks = {}
    for annotation in coco.loadAnns(coco.getAnnIds()):
        left = int(annotation["bbox"][0])
        np.testing.assert_array_equal(coco.annToMask(annotation), scene(left)[..., 0] > 0)
        tracks.setdefault(annotation["track_id"], []).append(left)
    assert sorted(tracks.values()) == [list(range(2, 8)), list(range(20, 26))]
    assert (tmp_path / "labels.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in label(video)
    assert "no person is left" in label(video, "--overwrite --min_score 1")


def test_ids_outlast_a_crossing_a_short_absence_and_a_double_detection():
    identities, found = Identities(), []
    for i in range(60):
        a, b = person_at(i), person_at(60 - i, y=9)
        people = [a] if 24 < i < 36 else [b, a, person_at(i + 0.5, score=0.9)]
        found.append(
            {
                k: int(v.pixels[0, 1] - a.pixels[0, 1] + 0.5)
                for k, v in identities.step(people, i / 30).items()
            }
        )
    assert found[0] == found[-1] == {1: 1, 2: 0}
    assert list(identities.step([person_at(59)], 5)) == [3]


def test_prepare_takes_the_file_with_its_own_size_and_clock(tmp_path, stand_in, label):
    times_ms = [0, 30, 70, 90, 130, 330, 400]  # The radar's are 0, 67, 133, 200, 267 and 333.
    frames = [scene(2 + 4 * i) for i in range(7)]
    label(write_video(tmp_path / "take.mp4", frames, times_ms), "--intrinsics 100,100,32,48")
    root = write_mmvr(tmp_path / "maps", ["room"], frames=6, people=(1,), first=0)

    def lefts(**options):
        options = Options(labels=tmp_path / "labels.json", **options)
        [room] = read_dataset(root / "room", "mmvr", options).recordings
        boxes = [frame.people and frame.people.boxes[0, 0] for frame in room.read()]
        return [x and round((x - 322.457) * 100 / 379.476 + 32) for x in boxes]

    assert lefts() == [2, 10, 18, None, None, 22]
    assert lefts(first_image=2) == [10, 18, None, 22, 22, 26]
    assert lefts(first_image=-2) == [None, None, 2, 10, 18, None]


def test_what_cannot_be_labelled_gets_a_remedy(tmp_path, stand_in, label):
    assert "nobody was found in its 3" in label(write_video(tmp_path / "empty.mp4", [scene()] * 3))
    noise = list(np.random.default_rng(0).integers(0, 255, (25, 64, 64, 3), np.uint8))
    for name, options in (("a.mp4", {}), ("b.mp4", {"movflags": "faststart"}), ("c.mkv", {})):
        whole = write_video(tmp_path / name, noise, **options).read_bytes()
        (tmp_path / name).write_bytes(whole[: len(whole) // 2])
        assert "cut off" in label(tmp_path / name)
    assert "has no images" in label(tmp_path, f"--picture {tmp_path}/new/a.png")
    assert landmarker.WEIGHTS_URL in label(tmp_path / "empty.mp4", weights=None)
    assert not (tmp_path / "labels.json").exists()


def test_without_the_extra_it_says_what_to_install(label, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install '.[label]'" in label(__file__)


@pytest.fixture
def camera(real_data):
    pytest.importorskip("mediapipe")
    if not (real_data / "camera").is_dir():
        pytest.skip(f"no videos in {real_data}")
    return real_data / "camera"


def test_wrong_weights_are_refused(tmp_path, label):
    pytest.importorskip("mediapipe")
    video = write_video(tmp_path / "take.mp4", [scene(8)])
    with zipfile.ZipFile(tmp_path / "face.task", "w") as archive:
        archive.writestr("face_detector.tflite", "another model")
    for weights in (tmp_path / "face.task", video):
        assert "not a MediaPipe pose landmarker" in label(video, weights=weights)


def test_the_real_model_finds_nobody_and_reports_to_nobody(tmp_path, camera, label, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        # Left to itself, MediaPipe asks this proxy for Google's server as it closes.
        monkeypatch.setenv("https_proxy", address := f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        video = write_video(tmp_path / "take.mp4", [scene(8)] * 3)
        assert "nobody was found" in label(video, weights=camera / "pose_landmarker_full.task")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert os.environ["https_proxy"] == address


def test_one_real_person_is_near_the_triangulated_joints(camera, label):
    labels = label(camera / "one_person.mp4", weights=camera / "pose_landmarker_full.task")
    people = [(a["image_id"], a["track_id"]) for a in labels["annotations"]]
    assert people == [(frame, 1) for frame in range(100)]
    assert procrustes_mm(labels, camera) < 100
    # The simulated phone must be as bad as this.
    errors, (means, deviations) = (
        errors_mm(labels, camera),
        np.swapaxes([*ERRORS_MM.values()], 0, 1),
    )
    np.testing.assert_allclose(errors.mean(axis=0), means, atol=15)
    np.testing.assert_allclose(errors.std(axis=0), deviations, atol=15)


def test_two_real_people_keep_their_ids(camera, label):
    weights = camera / "pose_landmarker_full.task"
    labels = label(camera / "two_people.mp4", "--every 2", weights)
    # One stands in front of the other, so their hips are always far lower in the picture.
    seen = [(a["track_id"], a["keypoints"][3 * 11 + 1] > 1100) for a in labels["annotations"]]
    assert len(set(seen)) == len(dict(seen)) == 2
    assert len(seen) == 2 * len(labels["images"])
