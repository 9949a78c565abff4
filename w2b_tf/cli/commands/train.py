"""Train a run's stages, fine-tune a model, or go on from the last checkpoint."""

import atexit
import gc
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from w2b_tf.console import import_tensorflow
from w2b_tf.training.recipes import EXTRA_DATA, as_typed
from w2b_tf.training.registry import presets, recipe_named


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, help="prepared data; without it, data is simulated")
    add(
        "--from",
        dest="start_from",
        type=Path,
        metavar="MODEL",
        help="fine-tune an export, a run or `shipped` on --data, or adapt it to --unlabelled",
    )
    add("--split", metavar="NAME", help="by default the data's first")
    add(
        "--recipe",
        metavar="NAME",
        help=f"{', '.join(presets())}; by default small, for heatmaps two_view_detr, or with no "
        "data demo",
    )
    add(
        "--stage",
        metavar="NAME",
        help="one of the recipe's, such as radar_tokenizer, body_tokenizer, translator or "
        "localization, with any stage that it needs; by default all",
    )
    add("--seed", type=int, metavar="N", help="by default 0")
    add("--run", type=Path, help="by default a folder in runs/; one that exists supplies the rest")
    repeatable: dict = {"action": "append", "default": []}
    add(
        "--set",
        metavar="KEY=VALUE",
        help="change one setting; repeatable. max_steps=N shortens every stage",
        **repeatable,
    )
    add("--list_settings", action="store_true", help="print the recipe's settings, and stop")
    add(
        "--private_network",
        action="store_true",
        help="state that only trusted machines can reach this one: with TF_CONFIG, a worker "
        "listens on every interface, with no login",
    )
    for flag, what in (
        ("--poses", "more poses for the body tokenizer"),
        ("--unlabelled", "clouds to adapt to with --from, or else more for the radar tokenizer"),
        ("--simulation", "data from `w2b simulate`, for a streaming model"),
        ("--labelled", "another radar's labelled data, for recipe anywhere"),
        ("--upright", "captures in which nobody sits or lies, for recipe anywhere"),
    ):
        add(flag, type=Path, metavar="DATA", help=f"{what}; repeatable", **repeatable)


def _import_for_good() -> None:
    """Collecting garbage among TensorFlow's modules would take seconds, also at the exit."""
    if "tensorflow" not in sys.modules:
        gc.disable()
        try:
            import_tensorflow()
        finally:
            gc.freeze()
            gc.enable()
        # A last collection would also finalise a strategy's thread pool after its pipes, noisily.
        atexit.register(gc.freeze)


def run(flags: Namespace) -> None:
    from w2b_tf.training.distributed.cluster import read_cluster, require_private
    from w2b_tf.training.request import make_request

    cluster = read_cluster()
    names = "run", "data", "split", "recipe", "seed", "stage", "start_from", *EXTRA_DATA
    ask = partial(make_request, settings=flags.set, **{n: getattr(flags, n) for n in names})
    if flags.list_settings:
        recipe = recipe_named(flags.recipe).changed(*flags.set) if flags.recipe else ask().recipe
        print(*(f"{key}={as_typed(value)}" for key, value in recipe.flat().items()), sep="\n")
        return
    if cluster:
        require_private(cluster, flags.private_network)
    from w2b_tf.training.head_start import head_start

    is_alone = not cluster and find_spec("tensorflow")
    with head_start(ask()) if is_alone else nullcontext((ask(), None)) as (request, data):
        _import_for_good()
        from w2b_tf.training.distributed.workers import join
        from w2b_tf.training.train import tensorboard_command, train

        trained = train(request, join(cluster) if cluster else None, data)
    if cluster and cluster.own:
        print(f"Run: {trained.folder}\nWorker 0 prints its figures.")
        return
    print(f"On {'simulated ' if trained.plan.simulated else ''}validation data:")
    for name in request.stages:
        print(f"  {name}: {trained.plan.family.task.summarise(trained.result(name).validation)}")
    if trained.plan.start:
        print(trained.plan.family.tuning_report(trained))
    else:
        for warning in trained.plan.warnings:
            print(warning)
    print(f"Run: {trained.folder}\nCurves and pictures: {tensorboard_command(trained)}")
