"""Tiny copies of MMVR, written from its published layout and with none of the package's code."""

import numpy as np

# Each split of their protocol gets training, validation and test frames from these.
P1 = ("d1s1/000", "d1s1/006", "d1s1/009", "d3s1/000", "d4s1/000")
P2 = ("d5s1/000", "d5s2/000", "d5s3/001", "d5s3/002")

# Across and down a person's box, for COCO's 17 keypoints.
_FIGURE = np.array(
    [
        *[(0.5, 0.08), (0.56, 0.06), (0.44, 0.06), (0.62, 0.07), (0.38, 0.07)],
        *[(0.75, 0.2), (0.25, 0.2), (0.85, 0.36), (0.15, 0.36), (0.9, 0.5), (0.1, 0.5)],
        *[(0.65, 0.52), (0.35, 0.52), (0.65, 0.73), (0.35, 0.73), (0.65, 0.95), (0.35, 0.95)],
    ]
)


def write_mmvr(root, segments=P1, frames=6, people=(1, 2, 0, 3, 1), first=7):
    """`people` gives the head count of each frame in turn. Returns `root`."""
    for seed, segment in enumerate(segments):
        rng = np.random.default_rng(seed)
        (root / segment).mkdir(parents=True, exist_ok=True)
        for i in range(frames):
            for kind, arrays in mmvr_frame(people[i % len(people)], first + i, rng).items():
                save = np.savez if kind == "radar" else np.savez_compressed
                save(root / segment / f"{first + i:05d}_{kind}.npz", **arrays)
    return root


def mmvr_frame(people, number, rng):
    """The arrays of a frame's five files. Each person is a bright block in both maps."""
    maps = rng.uniform(1e7, 2e7, (2, 256, 128)).astype("float32")
    masks = np.zeros((people, 480, 640), bool)
    boxes, horizontal, vertical, keypoints = [], [], [], []
    for i in range(people):
        x, z = 1.1 * i - 0.5 + rng.uniform(-0.1, 0.1), rng.uniform(2.8, 3.6)
        sides, heights = np.array([x - 0.3, x + 0.3]), np.array([-1.0, 0.7])
        far, near = np.round(256 - 32 * (z + np.array([0.3, -0.3]))).astype(int)
        for view, found, across in ((0, horizontal, sides + 1), (1, vertical, heights + 2)):
            left, right = np.round(across * 128 / 5).astype(int)
            maps[view, far:near, left:right] *= 20
            found.append((left, far, right, near))
        x1, x2 = np.round(322.457 + 379.476 * sides / z).astype(int)
        y2, y1 = np.round(241.627 - 379.476 * heights / z).astype(int)
        masks[i, y1:y2, x1:x2] = True
        masks[i, y1 : y1 + (y2 - y1) // 6, x1 : x1 + (x2 - x1) // 4] = False
        boxes.append((x1, y1, x2, y2, 0.95 - 0.05 * i))
        keypoints.append(np.column_stack([(x1, y1) + _FIGURE * (x2 - x1, y2 - y1), [0.8] * 17]))
    maps[1, 253, 122:] = maps[1, 254, 107:] = maps[1, 255, 92:] = np.nan

    def rows(values, *shape):
        return np.array(values, "float32").reshape(-1, *shape)

    return {
        "meta": {"global_frame_id": np.array(f"{number + 93:05d}")},
        "radar": {"hm_hori": maps[0], "hm_vert": maps[1]},
        "bbox": {
            "bbox_i": rows(boxes, 5),
            "bbox_hori": rows(horizontal, 4),
            "bbox_vert": rows(vertical, 4),
        },
        "pose": {"kp": rows(keypoints, 17, 3)},
        "mask": {"mask": masks},
    }
