"""Make labelled training data: moving people, seen through a model of a TI radar."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, require_room, require_unused
from data_pipeline.skeletons import SKELETONS
from w2b_tf.cli.commands import prepare
from w2b_tf.families.tasks import TASKS_BY_FLAG

MAX_MINUTES = 60_000
MAX_ADC_FRAMES = 900


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--task",
        choices=TASKS_BY_FLAG,
        default="points",
        help="clouds (default), or MMVR's heatmaps",
    )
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
    task = TASKS_BY_FLAG[flags.task]
    minutes = task.simulation_minutes if flags.minutes is None else flags.minutes
    if not 0 < minutes <= MAX_MINUTES or flags.seed < 0:
        raise InputError(
            f"--minutes must lie between 0 and {MAX_MINUTES}, and --seed be 0 or more."
        )
    every = (name for other in TASKS_BY_FLAG.values() for name in other.simulation_flags)
    given = {name: value for name in every if (value := getattr(flags, name)) is not None}
    for name in given:
        if name not in task.simulation_flags:
            raise InputError(f"--{name} does not apply to --task {flags.task}. Leave it out.")
    if "adc" in given:
        _captures(flags)
    else:
        prepare.write(task.simulate(flags.out, minutes, flags.seed, **given), "simulated", flags)


def _captures(flags: Namespace) -> None:
    from data_pipeline.simulate.heatmaps import adc, scenes
    from w2b_tf.inference.outputs.coco import ImageResults, write_results

    if flags.minutes is not None or not 1 <= flags.adc <= MAX_ADC_FRAMES:
        raise InputError(f"--adc takes 1 to {MAX_ADC_FRAMES} frames, and no --minutes.")
    require_room(flags.out, flags.adc * adc.FRAME_BYTES, "--adc")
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
