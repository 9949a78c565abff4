"""`w2b simulate`, for point clouds."""

from pathlib import Path

from data_pipeline.captures.ti_cfg import read_cfg
from data_pipeline.errors import InputError
from data_pipeline.records import Dataset, Piece, Poses, Recording
from data_pipeline.simulate.scenes import simulate_scenes
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19, SKELETONS, SMPL_22
from data_pipeline.store.points import Store

MAX_CLIPS = 2000  # They are held in memory, so more are thinned evenly.


def simulate(
    minutes: float,
    seed: int,
    poses: Path | None = None,
    cfg: Path | None = None,
    many_radars: bool = False,
    skeleton: str = MARS_19.name,
) -> Dataset:
    radar = Radar.from_cfg(read_cfg(cfg)) if cfg else Radar()
    if cfg and many_radars:
        raise InputError("--cfg names one radar. Leave out either that or --many_radars.")
    clips = _clips(Store(poses)) if poses else []
    return simulate_scenes(
        clips, minutes, None if many_radars else radar, SKELETONS[skeleton], seed
    )


def _clips(store: Store) -> list[Recording]:
    """The training part alone, so that no test pose reaches a model by this road."""
    if store.manifest.skeleton != SMPL_22:
        raise InputError(f"{store.folder}: --poses needs prepared motion with SMPL's 22 joints.")

    def clip(piece: Piece) -> Recording:
        joints, valid = store.labels(store.positions(piece))
        poses = Poses(joints[:, None], valid[:, None], SMPL_22)
        return Recording.of_motion(piece.recording, poses, store.entry(piece).frame_rate)

    pieces = store.manifest.pieces(None, "train")
    return [clip(piece) for piece in pieces[:: -(-len(pieces) // MAX_CLIPS)]]
