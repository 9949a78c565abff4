"""Time each runtime on this machine, from raw points to joints."""

import json
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from w2b_tf.console import import_tensorflow
from w2b_tf.families.heatmap.recipe import HeatmapRecipe
from w2b_tf.models.stream.config import StreamSpec

MAX_BATCH = 4096


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--recipe", default="small", metavar="NAME", help="by default small")
    parser.add_argument("--batch", type=int, default=1, metavar="N", help="by default 1")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    from w2b_tf.families.wave2body.presets import recipe_named

    recipe = recipe_named(flags.recipe).changed(*flags.set)
    if isinstance(recipe, HeatmapRecipe):
        raise InputError(f"Recipe {flags.recipe} is not for point clouds, which is all this times.")
    if not 1 <= flags.batch <= MAX_BATCH:
        raise InputError(f"--batch must lie between 1 and {MAX_BATCH}, not {flags.batch}.")

    import_tensorflow()
    from w2b_tf.inference.runtimes import RUNTIMES, load_runtime
    from w2b_tf.serving.benchmark import full_frames, full_windows, median_seconds, write_untrained

    calls = {}
    with tempfile.TemporaryDirectory() as folder:
        spec = write_untrained(recipe, Path(folder, "1")).spec
        if isinstance(spec, StreamSpec):
            unit, inputs = "frame", full_frames(spec, flags.batch)
        else:
            unit, inputs = "window", full_windows(spec, flags.batch)
        for name in RUNTIMES:
            try:
                calls[name] = partial(load_runtime(name, Path(folder, "1")), inputs)
            except InputError as error:
                logging.info("%s", error)
        seconds = median_seconds(calls)

    points = int(inputs["lengths"][0].sum())
    if flags.json:
        report = {"recipe": flags.recipe, "batch": flags.batch, "points": points}
        print(json.dumps({**report, "seconds_per_batch": seconds}))
        return
    print(
        f"Recipe {flags.recipe}, untrained, batch {flags.batch}, {points} random points a {unit}:"
    )
    for name, took in seconds.items():
        print(
            f"  {name:<12}{1000 * took:9.2f} ms a batch{flags.batch / took:9.0f} {unit}s a second"
        )
