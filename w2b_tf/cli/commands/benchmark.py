"""Time each runtime on this machine, or with --train a step of each stage."""

import json
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from w2b_tf.console import import_tensorflow
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import load_runtime
from w2b_tf.timing import median_seconds
from w2b_tf.training.recipes import BaseRecipe
from w2b_tf.training.registry import family_of, recipe_named
from w2b_tf.viz.table_formats import aligned

MAX_BATCH = 4096


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--recipe", default="small", metavar="NAME", help="by default small")
    parser.add_argument("--train", action="store_true", help="time training, not prediction")
    parser.add_argument(
        "--batch", type=int, metavar="N", help="by default 1, or with --train each stage's own"
    )
    parser.add_argument(
        "--data", type=Path, help="prepared data for --train; by default a little is simulated"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    recipe = recipe_named(flags.recipe).changed(*flags.set)
    if flags.batch is not None and not 1 <= flags.batch <= MAX_BATCH:
        raise InputError(f"--batch must lie between 1 and {MAX_BATCH}, not {flags.batch}.")
    if flags.data and not flags.train:
        raise InputError("--data is only for --train. Add that, or leave --data out.")
    import_tensorflow()
    if flags.train:
        _time_training(flags, recipe)
    else:
        _time_runtimes(flags, recipe, flags.batch or 1)


def _time_training(flags: Namespace, recipe: BaseRecipe) -> None:
    from w2b_tf.studies.timing import seconds_per_step, untrained_run

    sizes = [f"{name}.batch={flags.batch}" for name in recipe.stages() if flags.batch]
    with untrained_run(flags.recipe, [*flags.set, *sizes], flags.data) as trial:
        seconds = seconds_per_step(trial)
    batches = {name: trial.plan.recipe.schedule(name).batch for name in seconds}
    if flags.json:
        print(json.dumps({"recipe": flags.recipe, "batch": batches, "seconds_per_step": seconds}))
        return
    print(f"Recipe {flags.recipe}, training on {flags.data or 'simulated data'}:")
    rows = [
        [f"  {name}", f"batch {batches[name]}", f"{1000 * took:.1f} ms a step"]
        for name, took in seconds.items()
    ]
    print(*aligned(rows), sep="\n")


def _time_runtimes(flags: Namespace, recipe: BaseRecipe, batch: int) -> None:
    from w2b_tf.serving.export.writer import write_untrained

    calls, unit = {}, family_of(recipe).sample
    with tempfile.TemporaryDirectory() as folder:
        write_untrained(recipe, Path(folder, "1"))
        export = Export.read(folder)
        inputs = export.card.example_inputs(batch, recipe.frame_points)[export.card.signature]
        for name in export.card.runtimes:
            try:
                calls[name] = partial(load_runtime(name, export), inputs)
            except InputError as error:
                logging.info("%s", error)
        seconds = median_seconds(calls)
    points = int(inputs["lengths"][0].sum()) if "lengths" in inputs else 0
    if flags.json:
        report = {"recipe": flags.recipe, "batch": batch, "points": points}
        print(json.dumps({**report, "seconds_per_batch": seconds}))
        return
    size = f", {points} random points a {unit}" * bool(points)
    print(f"Recipe {flags.recipe}, untrained, batch {batch}{size}:")
    rows = [
        [f"  {name}", f"{1000 * took:.2f} ms a batch", f"{batch / took:.0f} {unit}s a second"]
        for name, took in seconds.items()
    ]
    print(*aligned(rows), sep="\n")
