"""Whether a translator finds each frame's own body tokens, and not just common ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr

from data_pipeline.skeletons import PARTS

TOPS = (1, 3, 5)
_MIXING_ROUNDS = 20


class Tokens(NamedTuple):
    nearest: np.ndarray  # [frames, slots, up to 5]: the codes nearest each predicted embedding.
    true: np.ndarray  # [frames, slots]: the codes of the true pose.
    errors: np.ndarray  # [frames]: the root-aligned error of the pose that the nearest decode to.


def nearest_codes(embeddings: np.ndarray, codes: np.ndarray) -> np.ndarray:
    codes = codes.astype(float)
    distances = (codes**2).sum(axis=1) - 2 * embeddings @ codes.T
    return np.argsort(distances, axis=-1, kind="stable")[..., : max(TOPS)].astype(np.int32)


def token_recall(
    tokens: Tokens, slots: Sequence[int], subjects: np.ndarray, actions: np.ndarray
) -> dict[str, Any]:
    """Recall of each frame's own tokens, and under each control of another frame's.

    A control that the frames do not allow is None, and `notes` says why.
    """
    own = np.arange(len(tokens.true))
    recall: dict[str, Any] = {"paired": _recall(tokens, slots, own, own)}
    notes = []
    for name, same, other, words in (
        ("other_subject", actions, subjects, "no action is done by two named subjects"),
        ("other_action", subjects, actions, "no named subject does two actions"),
    ):
        frames, partners = control_pairs(same, other)
        recall[name] = _recall(tokens, slots, frames, partners) if len(frames) else None
        if not len(frames):
            notes.append(f"There is no {name.replace('_', '-')} control: in these frames, {words}.")
    misses = {f"top{k}": 1 - _hits(tokens, own, own, k).mean(axis=1) for k in TOPS}
    spearman = {key: _spearman(rate, tokens.errors) for key, rate in misses.items()}
    return {"recall": recall, "spearman": spearman, "notes": notes}


def control_pairs(same: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frames, and for each a partner with its name in `same` and another in `other`.

    Every frame that has a partner is also one, once. Frames with no name have none, and where one
    `other` holds most frames, neither has its surplus. The same names give the same pairs.
    """
    rng = np.random.default_rng(0)
    named = (same != "") & (other != "")
    pairs = [np.zeros((2, 0), int)]
    for name in np.unique(same[named]):
        rows = rng.permutation(np.flatnonzero(named & (same == name)))
        kinds = np.unique(other[rows], return_inverse=True)[1]
        sizes = np.bincount(kinds)
        surplus = np.flatnonzero(kinds == sizes.argmax())[len(rows) - sizes.max() :]
        rows, kinds = np.delete(rows, surplus), np.delete(kinds, surplus)
        if len(rows):
            pairs.append(np.stack([rows, rows[_derangement(kinds, rng)]]))
    frames, partners = np.concatenate(pairs, axis=1)
    return frames, partners


def _derangement(kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A permutation that gives each item one of another kind. No kind may be a majority."""
    in_order, partners = np.argsort(kinds, kind="stable"), np.empty(len(kinds), int)
    partners[in_order] = np.roll(in_order, np.bincount(kinds).max())
    # That pairs each kind with its neighbour alone, such as the left arm with the right.
    for _ in range(_MIXING_ROUNDS):
        a, b = rng.permutation(len(kinds))[len(kinds) % 2 :].reshape(2, -1)
        allowed = (kinds[a] != kinds[partners[b]]) & (kinds[b] != kinds[partners[a]])
        a, b = a[allowed], b[allowed]
        partners[a], partners[b] = partners[b], partners[a]
    return partners


def _hits(tokens: Tokens, frames: np.ndarray, partners: np.ndarray, k: int) -> np.ndarray:
    return (tokens.nearest[frames, :, :k] == tokens.true[partners, :, None]).any(axis=-1)


def _recall(
    tokens: Tokens, slots: Sequence[int], frames: np.ndarray, partners: np.ndarray
) -> dict[str, Any]:
    hits = {f"top{k}": _hits(tokens, frames, partners, k) for k in TOPS}
    part_of_slot = np.repeat(PARTS, slots)
    return {
        "frames": len(frames),
        **{key: float(found.mean()) for key, found in hits.items()},
        "per_part": {
            part: {key: float(found[:, part_of_slot == part].mean()) for key, found in hits.items()}
            for part in PARTS
        },
    }


def _spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    """None if either never changes, as it then has no ranks."""
    return float(spearmanr(a, b).statistic) if np.ptp(a) and np.ptp(b) else None
