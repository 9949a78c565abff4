"""Make labelled training data: moving people, seen through a model of a TI radar."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, require_unused
from data_pipeline.records import Piece, Poses, Recording
from data_pipeline.skeletons import MARS_19, SMPL_22
from data_pipeline.store.points import Store
from w2b_tf.cli.commands import prepare
from w2b_tf.cli.flags.writing import free_bytes

SKELETONS = {skeleton.name: skeleton for skeleton in (MARS_19, SMPL_22)}
MINUTES = {"points": 60, "heatmap": 10}
MAX_MINUTES = 60_000
MAX_ADC_FRAMES = 900
MAX_CLIPS = 2000  # They are held in memory, so more are thinned evenly.


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=MINUTES, default="points", help="clouds (default), or MMVR's heatmaps")
    add("--poses", type=Path, metavar="DATA", help="prepared motion capture to play as well")
    add("--cfg", type=Path, metavar="FILE", help="the radar's settings; by default MARS's")
    add("--many_radars", action="store_true", default=None, help="another radar in each scene")
    add("--minutes", type=float, metavar="N", help="by default 60, or 10 of heatmaps")
    add("--skeleton", choices=SKELETONS, help="by default mars19")
    add("--seed", type=int, default=0, metavar="N", help="by default 0")
    add("--adc", type=int, metavar="FRAMES", help="heatmap: one room's raw captures instead")
    prepare.add_writing_flags(parser)


def run(flags: Namespace) -> None:
    require_unused(flags.out, "--out")
    minutes = MINUTES[flags.task] if flags.minutes is None else flags.minutes
    if not 0 < minutes <= MAX_MINUTES or flags.seed < 0:
        raise InputError(
            f"--minutes must lie between 0 and {MAX_MINUTES}, and --seed be 0 or more."
        )
    for name in (
        ("poses", "cfg", "many_radars", "skeleton") if flags.task == "heatmap" else ("adc",)
    ):
        if getattr(flags, name) is not None:
            raise InputError(f"--{name} does not apply to --task {flags.task}. Leave it out.")
    if flags.adc is not None:
        _captures(flags)
    elif flags.task == "heatmap":
        _heatmaps(flags, minutes)
    else:
        _points(flags, minutes)


def _heatmaps(flags: Namespace, minutes: float) -> None:
    from data_pipeline.heatmaps.records import FRAME_RATE
    from data_pipeline.simulate.heatmaps import scenes

    frames = round(60 * minutes * FRAME_RATE)
    _require_room(flags.out, frames * scenes.FRAME_BYTES, "--minutes")
    prepare.write(scenes.simulate_rooms(frames, flags.seed), "simulated", flags)


def _captures(flags: Namespace) -> None:
    from data_pipeline.simulate.heatmaps import adc, scenes
    from w2b_tf.inference.outputs.coco import ImageResults, write_results

    if flags.minutes is not None or not 1 <= flags.adc <= MAX_ADC_FRAMES:
        raise InputError(f"--adc takes 1 to {MAX_ADC_FRAMES} frames, and no --minutes.")
    _require_room(flags.out, flags.adc * adc.FRAME_BYTES, "--adc")
    scene = scenes.RoomScene((flags.seed,), flags.adc, people=2)
    with atomic_write(flags.out) as draft:
        adc.write_captures(scene, draft, flags.seed)
        images = (ImageResults(i, scene.people(i)) for i in range(scene.frames))
        write_results(draft / "labels.json", images)
    out = shlex.quote(str(flags.out))
    print(
        f"Wrote {flags.adc} frames of two simulated radars to {flags.out}. Next:\n"
        f"  w2b process {out}/horizontal --vertical {out}/vertical "
        f"--calibration {out}/{adc.RIG_FILE} --gain {adc.PROCESS_GAIN} --out MAPS\n"
        f"  w2b prepare MAPS --format mmvr --labels {out}/labels.json --out DATA"
    )


def _require_room(out: Path, needed: int, flag: str) -> None:
    free = free_bytes(out)
    if needed > free:
        raise InputError(
            f"{out}: would take {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            f"free. Lower {flag}, or choose another --out."
        )


def _points(flags: Namespace, minutes: float) -> None:
    from data_pipeline.captures.ti_cfg import read_cfg
    from data_pipeline.simulate.scenes import simulate_scenes
    from data_pipeline.simulate.settings import Radar

    skeleton = SKELETONS[flags.skeleton or MARS_19.name]
    radar = Radar.from_cfg(read_cfg(flags.cfg)) if flags.cfg else Radar()
    if flags.cfg and flags.many_radars:
        raise InputError("--cfg names one radar. Leave out either that or --many_radars.")
    clips = _clips(Store(flags.poses)) if flags.poses else []
    dataset = simulate_scenes(
        clips, minutes, None if flags.many_radars else radar, skeleton, flags.seed
    )
    prepare.write(dataset, "simulated", flags)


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
