"""Tells which data set a folder holds."""

from pathlib import Path

# Paths that only that data set has, from each folder that its reader takes.
_MARKS = {
    "mars": [
        f"{above}subject[0-9]*/radar_data[0-9]*.mat"
        for above in ("synced_data/woutlier/", "woutlier/", "")
    ],
    "m4human": [f"{above}rf3dpose_all" for above in ("mmDataset/MR-Mesh/", "MR-Mesh/", "")]
    + ["radar_pc.lmdb"],
    "mmbody": ["train/sequence_[0-9]*/radar", "test/*/sequence_[0-9]*/radar"],
    "mmfi": [f"{above}S[0-9]*/A[0-9]*" for above in ("MMFi_Dataset/E[0-9]*/", "E[0-9]*/", "")],
    "mmpose_nlp": ["Dataset and Predictions/Data_1_Frames/Data_Tr.mat", "Data_Tr.mat"],
    "mmvr": [f"{'*/' * depth}[0-9]*_radar.npz" for depth in range(1, 5)],
}
# Folders of clips. Any other folder may have one or two of these as well.
_CLIPS = {
    "joints22": "*_joints22.npz",
    "amass": "*_poses.npz *_stageii.npz",
    "bvh": "*.[bB][vV][hH]",
    "c3d": "*.[cC]3[dD]",
    "trc": "*.[tT][rR][cC]",
}


def dataset_format(folder: Path) -> str | None:
    """The --format that `prepare` needs for it."""
    clips = {
        name: [f"{'*/' * depth}{end}" for depth in range(4) for end in ends.split()]
        for name, ends in _CLIPS.items()
    }
    marks = (_MARKS | clips).items()
    return next((name for name, own in marks if any(any(folder.glob(p)) for p in own)), None)
