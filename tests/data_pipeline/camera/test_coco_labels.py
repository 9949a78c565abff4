import json

import numpy as np
import pytest
from pycocotools import mask as rle

from data_pipeline.camera.coco_file import RunLengths
from data_pipeline.camera.depth import estimate_radar_boxes
from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset
from data_pipeline.heatmaps.geometry import box_iou
from data_pipeline.heatmaps.mmvr_files import read_frame
from data_pipeline.heatmaps.records import KEYPOINTS
from data_pipeline.options import Options
from tests.support.heatmap_miniatures import write_mmvr


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """Frames 0 to 4, with no labels."""
    root = write_mmvr(tmp_path_factory.mktemp("coco"), ["room"], frames=5, people=(1,), first=0)
    for path in root.glob("room/*"):
        if not path.name.endswith("radar.npz"):
            path.unlink()
    return root / "room"


@pytest.fixture
def imported(maps, tmp_path):
    def read(content, encoding="utf-8", **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "labels.json").write_text(text, encoding)
        [room] = read_dataset(
            maps, "mmvr", Options(labels=tmp_path / "labels.json", **options)
        ).recordings
        recording = room.read()
        return [frame.people for frame in recording], recording.losses

    return read


def person(image, **fields):
    return {"image_id": image, "category_id": 1, "bbox": [100, 50, 80, 300], **fields}


def encoded(mask):
    runs = rle.encode(np.asfortranarray(mask, np.uint8))
    return {"size": runs["size"], "counts": runs["counts"].decode()}


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_masks_decode_as_pycocotools_wrote_them(share):
    mask = np.random.default_rng(0).random((90, 130)) < share
    np.testing.assert_array_equal(RunLengths(**encoded(mask)).decode(), mask)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_results_covers_its_first_image_to_its_last(imported, encoding):
    mask = np.zeros((480, 640), bool)
    mask[50:350, 100:180] = np.tri(300, 80)
    keypoints = np.random.default_rng(0).uniform(0, (640, 480, 1), (17, 3))
    full = person(1, score=0.9, keypoints=keypoints.ravel().tolist(), segmentation=encoded(mask))

    frames, _ = imported([full, person(3), person(3, category_id=62)], encoding)

    assert [None if people is None else len(people) for people in frames] == [None, 1, 0, 1, None]
    assert frames[1].boxes.tolist() == [[100, 50, 180, 350]]
    np.testing.assert_allclose(frames[1].keypoints[0], keypoints, rtol=1e-6)
    np.testing.assert_array_equal(frames[1].masks[0], mask)
    assert frames[3].masks is None  # Unknown, which is not the same as empty.
    assert not frames[3].keypoints.any()


def test_a_data_set_is_matched_by_file_name_and_joint_name(imported):
    names = {7: r"take2\frame_0001.jpg", 8: "frame_0002_jpg.rf.9c1.jpg", 9: "frame_0005.jp2"}
    backwards = [value for i in reversed(range(17)) for value in (10 + i, 20, i % 3)]
    outline = [[100, 50, 180, 50, 180, 350, 100, 350]]
    data = {
        "images": [{"id": key, "file_name": name} for key, name in names.items()],
        "categories": [
            {"id": 1, "name": "cat"},
            {"id": 4, "name": "Person", "keypoints": KEYPOINTS[::-1]},
        ],
        "annotations": [
            person(9, category_id=4, bbox=[], keypoints=backwards, segmentation=outline),
            person(7),
        ],
    }

    frames, _ = imported(data, first_image=1)

    assert [None if people is None else len(people) for people in frames] == [0, 0, None, None, 1]
    assert frames[4].keypoints[0, :3].tolist() == [[10, 20, 0], [11, 20, 0.5], [12, 20, 1]]
    assert frames[4].boxes.tolist() == [[100, 50, 180, 350]]
    assert frames[4].masks.sum() == frames[4].masks[0, 50:350, 100:180].sum() == 80 * 300


def test_curation_by_score_and_region(imported):
    results = [
        person(0, score=0.71),
        person(0, score=0.69),
        person(1, bbox=[470, 50, 80, 300]),  # Five eighths behind the glass.
        person(1, bbox=[450, 50, 80, 300]),
        person(2, bbox=[5, 5, 20, 20]),
        person(2, iscrowd=1),
        person(2, bbox=[650, 0, 20, 20]),
        person(9),
    ]
    frames, losses = imported(results, min_score=0.7, exclude="500,0,640,480; (0, 0, 30, 30)")

    assert [people.boxes[:, 0].tolist() for people in frames] == [[100], [450], [], [], []]
    assert losses == {
        "below_min_score": 1,
        "in_excluded_regions": 2,
        "crowds": 1,
        "out_of_view": 1,
        "labels_without_maps": 1,
    }


def test_another_camera_is_turned_into_mmvrs(imported):
    corners = np.array([(-0.2, -0.6), (0.4, 1.0)]) / 3  # Right and down, over ahead.
    (x1, y1), (x2, y2) = np.rint(corners * 900 + (650, 350)).astype(int).tolist()
    mask = np.zeros((720, 1280), bool)
    mask[y1:y2, x1:x2] = True
    seen = person(0, bbox=None, segmentation=encoded(mask), keypoints=[x1, y1, 0.9] * 17)

    people = imported([seen], intrinsics="900,900,650,350")[0][0]

    expected = corners * 379.476 + (322.457, 241.627)
    np.testing.assert_allclose(people.boxes[0], expected.ravel(), atol=0.01)
    np.testing.assert_allclose(people.keypoints[0, 0, :2], expected[0], atol=0.01)
    covered = np.argwhere(people.masks[0])[:, ::-1]
    np.testing.assert_allclose([covered.min(0), covered.max(0) + 1], expected, atol=0.51)


def test_given_radar_boxes_are_kept(imported):
    people = imported([person(0, horizontal_box=[1, 2, 3, 4], vertical_box=[5, 2, 7, 4])])[0][0]
    assert people.horizontal_boxes.tolist() == [[1, 2, 3, 4]]
    assert people.vertical_boxes.tolist() == [[5, 2, 7, 4]]


def test_estimated_radar_boxes_meet_the_real_frames(real_data):
    _, maps, people = read_frame(real_data / "mmvr_frame", 383)
    found = estimate_radar_boxes(people.boxes, maps[:1])
    assert (box_iou(found, np.array([people.horizontal_boxes, people.vertical_boxes])) > 0.4).all()


def images(*names):
    return [{"id": i, "file_name": name} for i, name in enumerate(names)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"image_id": 0', "not JSON, or cut off"),
        ({"people": []}, "annotations: Field required"),
        ([person(0, bbox=[1, 2, 3])], r"annotations\.0\.bbox"),
        ([person(0, bbox=[1, 2, 3, float("nan")])], r"annotations\.0\.bbox\.3"),
        ([person(0), person(0, bbox=None)], r"annotations\.1: has no bbox"),
        ([person(0, keypoints=[1] * 42)], "42 keypoint values, not 51"),
        ([person(0, segmentation={"size": [480, 640], "counts": [5, 5]})], "do not fill"),
        ([person(0, segmentation=[[1, 2, 3, 4]])], "three or more corners"),
        ([person(0, bbox=[1000, 0, 200, 700])], "Give --intrinsics"),
        ([person(100)], "Give --first_image"),
        ([person(0, score=0.1)], r"no person is left \(1 below min score\)"),
        ([], "no person is left"),
        ({"images": images("a/1.png", "b/1.png"), "annotations": []}, "are both frame 1"),
        ({"images": images("hall.png"), "annotations": []}, "has no frame number"),
        ({"images": images("0.png"), "annotations": [person(5)]}, "is not in `images`"),
    ],
)
def test_bad_labels_are_named(imported, content, message):
    with pytest.raises(InputError, match=rf"labels\.json: .*{message}"):
        imported(content)


@pytest.mark.parametrize(
    "flags",
    [{"exclude": "1,2,3"}, {"exclude": "9,9,1,1"}, {"intrinsics": "f,f,1,1"}, {"min_score": 50}],
)
def test_bad_flags_are_named(imported, flags):
    with pytest.raises(InputError, match=f"--{next(iter(flags))} (needs|must)"):
        imported([person(0)], **flags)


def test_several_recordings_need_a_file_each(tmp_path):
    source = write_mmvr(tmp_path / "rooms", ["hall", "office"], frames=1, first=0)
    (tmp_path / "hall.json").write_text(json.dumps([person(0)]))
    with pytest.raises(InputError, match="is one file, for 2 recordings"):
        read_dataset(source, "mmvr", Options(labels=tmp_path / "hall.json"))
    with pytest.raises(InputError, match=r"office\.json: no such file"):
        read_dataset(source, "mmvr", Options(labels=tmp_path))

    (tmp_path / "office.json").write_text(json.dumps([person(0), person(0)]))
    recordings = read_dataset(source, "mmvr", Options(labels=tmp_path)).recordings
    assert [len(recording.read().people(0)) for recording in recordings] == [1, 2]
