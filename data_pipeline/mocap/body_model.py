"""The 22 joints of a body at rest: from the user's SMPL-H or SMPL-X files, or of an average one."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io import arrays
from data_pipeline.skeletons import SMPL_22

_FAMILIES = {24: "SMPL", 52: "SMPL-H", 55: "SMPL-X"}  # By their counts of joints.
_KEYS = {"v_template", "shapedirs", "J_regressor"}

# A T-pose of someone about 1.7 m tall, in SMPL's axes: +x to their left, +y up, +z forward.
_LEFT_AND_CENTRE = {
    "pelvis": (0, 0, 0),
    "left_hip": (0.06, -0.09, -0.02),
    "left_knee": (0.11, -0.47, -0.03),
    "left_ankle": (0.09, -0.87, -0.07),
    "left_foot": (0.12, -0.93, 0.05),
    "spine1": (0, 0.11, -0.03),
    "spine2": (0, 0.24, -0.03),
    "spine3": (0, 0.30, -0.01),
    "neck": (0, 0.48, -0.04),
    "head": (0, 0.61, -0.01),
    "left_collar": (0.06, 0.39, -0.02),
    "left_shoulder": (0.17, 0.44, -0.03),
    "left_elbow": (0.43, 0.41, -0.06),
    "left_wrist": (0.68, 0.41, -0.07),
}
AVERAGE_BODY = np.array([_LEFT_AND_CENTRE[j.replace("right", "left")] for j in SMPL_22.joints])
AVERAGE_BODY[[j.startswith("right") for j in SMPL_22.joints], 0] *= -1


class BodyModel(NamedTuple):
    path: Path
    joint_count: int
    gender: str | None  # As its path tells. The file itself does not.

    def rest_joints(self, betas: np.ndarray) -> tuple[np.ndarray, int]:
        """The joints [22, 3], and how many of the betas the model could use."""
        mean, directions = _joint_space(self.path, self.path.stat().st_mtime_ns)
        used = min(len(betas), directions.shape[-1])
        return mean + directions[..., :used] @ betas[:used], used


def find_models(source: Path) -> list[BodyModel]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Check --body_model.")
    paths = [source] if source.is_file() else sorted(source.rglob("[!.]*.npz"))
    models = [
        BodyModel(path, len(_regressor(path)), _gender(path))
        for path in paths
        if path.suffix.lower() == ".npz" and arrays.npz_keys(path) >= _KEYS
    ]
    if not models:
        raise InputError(
            f"{source}: has no body model (.npz, with {', '.join(sorted(_KEYS))}). Give "
            "--body_model the .npz release of SMPL-H or SMPL-X; .pkl files are never loaded."
        )
    return models


def choose(models: Sequence[BodyModel], clip: Path, joint_count: int, gender: str) -> BodyModel:
    """A lone model serves every gender. Betas mean nothing to a model of another family."""
    family = [model for model in models if model.joint_count == joint_count]
    fitting = family if len(models) == 1 else [m for m in family if m.gender == gender]
    if len(fitting) != 1:
        wanted = f"{gender} {_FAMILIES.get(joint_count, f'{joint_count}-joint')}"
        raise InputError(
            f"{clip}: needs one {wanted} body model, and --body_model has {len(fitting)} among "
            f"{', '.join(str(model.path) for model in models)}. Give a folder with just one, "
            "whose file or folder name says its gender."
        )
    return fitting[0]


def _gender(path: Path) -> str | None:
    found = re.findall("female|male|neutral", f"{path.parent.name}/{path.name}".lower())
    return found[-1] if found else None


def _regressor(path: Path) -> np.ndarray:
    stored = arrays.read_npz(path, ["J_regressor"])["J_regressor"]
    regressor = arrays.numbers(path, "`J_regressor`", stored, None, None)
    if len(regressor) not in _FAMILIES:
        raise InputError(f"{path}: has {len(regressor)} joints. Give an SMPL-H or SMPL-X model.")
    return regressor


@functools.lru_cache(8)
def _joint_space(path: Path, modified: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean joints [22, 3], and their change with each beta [22, 3, betas]."""
    regressor = _regressor(path)
    stored = arrays.read_npz(path, ["v_template", "shapedirs"])
    vertices = regressor.shape[1]
    template = arrays.numbers(path, "`v_template`", stored["v_template"], vertices, 3)
    directions = arrays.numbers(path, "`shapedirs`", stored["shapedirs"], vertices, 3, None)
    # SMPL-X puts facial expressions after the shapes: after 300, or in its older files after 10.
    is_older_smplx = len(regressor) == 55 and directions.shape[-1] == 20
    shapes = directions[..., : 10 if is_older_smplx else 300]
    return regressor[:22] @ template, np.tensordot(regressor[:22], shapes, 1)
