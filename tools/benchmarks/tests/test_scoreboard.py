"""The scoreboard must pass the truth, and fail a model that stands still whatever happens."""

import numpy as np
import pytest
from PIL import Image

from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tools.benchmarks.scoreboard.__main__ import main
from tools.benchmarks.scoreboard.measures import Played
from tools.benchmarks.scoreboard.real import squat_rows
from tools.benchmarks.scoreboard.simulated import gait_rows
from tools.real_data import radhar_files
from w2b_tf.inference.export import SHIPPED


def played(activity, frozen):
    scene = simulate_activity(activity, 15, Radar(), MARS_19, seed=5)
    joints = true = scene.poses.joints[:, 0]
    if frozen:
        tallest = true[np.ptp(true[..., 2], axis=1).argmax()]
        joints = tallest + (true[:, :1] - tallest[0]) * (1, 1, 0)
    return Played(scene, [], joints, joints[..., 0])


@pytest.mark.parametrize("frozen", [False, True])
def test_a_statue_on_the_right_spot_fails(frozen):
    ankles, facing, pelvis = gait_rows([played("pace", frozen)], [Radar().mounting])
    top, travel = squat_rows([played("bob", frozen)])
    assert [bool(row.met) for row in (ankles, facing, travel)] == [not frozen] * 3
    assert pelvis.met
    assert top.met


def test_radhars_subsets_share_no_file(tmp_path):
    (folder := tmp_path / "Data" / "Train" / "walk").mkdir(parents=True)
    for i in range(10):
        (folder / f"{i}.txt").touch()
    subsets = [radhar_files(tmp_path, "walk", s) for s in ("train", "validation", "test")]
    assert ["".join(path.stem for path in files) for files in subsets] == ["024579", "16", "38"]


def test_one_command_prints_the_rows_and_draws_the_strips(real_data, tmp_path, capsys):
    picture, clone = tmp_path / "a.png", real_data / "mmpose_nlp"
    main([str(SHIPPED), f"--mmpose={clone}", "--only=mmpose", f"--picture={picture}"])
    assert capsys.readouterr().out.count("\n| mmPose-NLP") == 7
    assert np.ptp(np.asarray(Image.open(picture).convert("L"))) > 200
