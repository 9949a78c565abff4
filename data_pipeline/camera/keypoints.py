"""The points that camera models give."""

from data_pipeline.heatmaps.records import KEYPOINTS


def _pairs(*joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints for side in ("left", "right")]


# MediaPipe's 33, in its order.
LANDMARKS = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *_pairs("ear"),
    *("mouth_left", "mouth_right"),
    *_pairs("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
    *_pairs("hip", "knee", "ankle", "heel", "foot_index"),
)
COCO_ROWS = [LANDMARKS.index(name) for name in KEYPOINTS]
SEEN = 0.5  # A point that scores less is the model's guess.
