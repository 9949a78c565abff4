"""A rough single-chip TI radar: few points, mostly where the body moves, in coarse cells."""

import numpy as np

from data_pipeline.skeletons import Skeleton

RANGE_CELL_M = 0.044
ANGLE_CELL = 1 / 32  # Angle bins are uniform in sine.
DOPPLER_CELL = 0.356
MAX_POINTS = 64

# Radius in metres of the flesh round each of the skeleton's parts.
_RADII = (0.06, 0.06, 0.13, 0.04, 0.04)


def observe(
    joints: np.ndarray, skeleton: Skeleton, frame_rate: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """For each frame of `joints`, [points, 5]: x, y, z, Doppler and linear intensity."""
    parents, children = np.array(skeleton.bones).T
    radii = np.array(
        [
            next(r for r, part in zip(_RADII, skeleton.parts, strict=True) if j in part)
            for j in children
        ]
    )
    areas = radii * np.linalg.norm(joints[0, children] - joints[0, parents], axis=-1)
    velocities = np.gradient(joints, axis=0) * frame_rate
    furniture = rng.uniform((-3, 0.5, -0.9), (3, 5, 1.2), (4, 3))

    clouds = []
    for pose, velocity in zip(joints, velocities, strict=True):
        # The firmware removes static returns, so a still limb is seldom seen.
        speeds = np.linalg.norm(velocity[children] + velocity[parents], axis=-1) / 2
        expected = 220 * areas * (0.35 + np.minimum(speeds, 1.2)) * rng.uniform(0.4, 1.3)
        bones = np.repeat(np.arange(len(areas)), rng.poisson(expected))
        along = rng.uniform(size=(len(bones), 1))
        on_bone, moving = (
            values[parents[bones]] * (1 - along) + values[children[bones]] * along
            for values in (pose, velocity)
        )
        outwards = on_bone / np.linalg.norm(on_bone, axis=1, keepdims=True)
        skin = on_bone + radii[bones, None] * (0.5 * rng.normal(size=on_bone.shape) - outwards)
        body = np.column_stack([skin, (moving * outwards).sum(axis=1), 2e4 * radii[bones]])
        cloud = _detect(np.concatenate([body, _clutter(furniture, rng)]), rng)
        clouds.append(cloud[rng.permutation(len(cloud))[:MAX_POINTS]])
    return clouds


def _clutter(furniture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flickering furniture, and false alarms anywhere."""
    alarms = rng.uniform((-3, 0.3, -2), (3, 5, 2), (rng.poisson(3), 3))
    xyz = np.concatenate([furniture[rng.uniform(size=len(furniture)) < 0.3], alarms])
    return np.column_stack([xyz, rng.normal(0, 0.2, len(xyz)), np.full(len(xyz), 300)])


def _detect(targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Measures [x, y, z, radial speed, reflectivity] with the radar's noise and cells."""

    def measure(values: np.ndarray, noise: float, cell: float) -> np.ndarray:
        return np.round((values + rng.normal(0, noise, len(values))) / cell) * cell

    true_range = np.linalg.norm(targets[:, :3], axis=1)
    distance = measure(true_range, 0.015, RANGE_CELL_M)
    across = measure(targets[:, 0] / true_range, 0.012, ANGLE_CELL)
    up = measure(targets[:, 2] / true_range, 0.03, ANGLE_CELL / 4)  # Few antennas see elevation.
    ahead = np.sqrt(np.maximum(1 - across**2 - up**2, 0))
    doppler = measure(targets[:, 3], 0.08, DOPPLER_CELL)
    intensity = np.ceil(targets[:, 4] / true_range**4 * rng.lognormal(0, 0.6, len(targets)))
    xyz = distance[:, None] * np.column_stack([across, ahead, up])
    return np.column_stack([xyz, doppler, np.clip(intensity, 2, 1000)]).astype(np.float32)
