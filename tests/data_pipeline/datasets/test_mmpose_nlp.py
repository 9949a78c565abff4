import numpy as np
import pytest
from scipy.io import savemat

from data_pipeline.datasets import mmpose_nlp
from data_pipeline.errors import InputError
from data_pipeline.skeletons import MARS_19


def voxel(ahead, left, up):
    return 1 + ahead + 29 * left + 1015 * up


def write(path, rows, starts):
    clouds = np.zeros((rows, 1, 90), np.uint16)
    clouds[:, 0, 0] = [voxel(14, 17 + row // 2 % 2, 22) for row in range(rows)]  # Each comes twice.
    joints = np.tile([voxel(14, 17, 10 + joint) for joint in range(25)], (rows, 1))
    bounds = np.column_stack([np.add(starts, 1), [*starts[1:], rows]])
    centres = np.tile([2.0, 0.5, 1.0], (rows, 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(
        path,
        {
            "Input_ML": clouds,
            "Output_GT": joints,
            "Centroid_GT": centres,
            "Frames_bifurcation": bounds,
        },
    )


def test_a_clone_gives_metres_in_the_sensor_frame_without_repeats(tmp_path):
    folder = tmp_path / "Dataset and Predictions" / "Data_1_Frames"
    write(folder / "Data_Tr.mat", 60, range(0, 60, 10))
    write(folder / "Data_Test.mat", 1100, [0, 500])
    dataset = mmpose_nlp.read(tmp_path)
    first = dataset.recordings[0]
    np.testing.assert_allclose(first.points, [(-0.55, 2, 1), (-0.5, 2, 1)] * 2, atol=1e-6)
    kinect = [0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20]
    np.testing.assert_allclose(
        first.poses.joints[0, 0, :, 2], 0.4 + 0.05 * np.array(kinect), atol=1e-6
    )
    assert [len(pieces) for pieces in dataset.splits["by_clip"].values()] == [4, 1, 1 + 7]
    assert dataset.root_aligned


def test_a_wrong_folder_or_a_cut_file_is_named(tmp_path):
    with pytest.raises(InputError, match="git clone"):
        mmpose_nlp.read(tmp_path)
    write(path := tmp_path / "Data_Tr.mat", 60, [0])
    for size in (0, 100, 3000):
        path.write_bytes(path.read_bytes()[:size] if size else b"")
        with pytest.raises(InputError, match=r"Data_Tr\.mat: cut off"):
            mmpose_nlp.read(tmp_path)
        write(path, 60, [0])


def test_the_real_people_face_the_radar_and_have_human_bones(real_data):
    clips = mmpose_nlp.read(real_data / "mmpose_nlp").recordings
    assert len(clips) == 86
    assert sum(map(len, clips)) == pytest.approx(9200, rel=0.03)
    joints = np.concatenate([clip.poses.joints[:, 0] for clip in clips])
    at = dict(zip(MARS_19.joints, joints.transpose(1, 0, 2), strict=True))
    assert np.median((at["left_shoulder"] - at["right_shoulder"])[:, 0]) == pytest.approx(
        0.33, abs=0.05
    )
    assert np.median((at["head"] - at["left_foot"])[:, 2]) == pytest.approx(1.5, abs=0.1)
