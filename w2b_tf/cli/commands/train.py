"""Train a run's stages, fine-tune a model, or go on from the last checkpoint."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from w2b_tf.console import import_tensorflow
from w2b_tf.families.wave2body.presets import RECIPES


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, help="prepared data; without it, data is simulated")
    add(
        "--from",
        dest="start_from",
        type=Path,
        metavar="MODEL",
        help="fine-tune an export, a run or `shipped` on --data",
    )
    add("--split", metavar="NAME", help="by default the data's first")
    add(
        "--recipe",
        metavar="NAME",
        help=f"{', '.join(RECIPES)}; by default small, for heatmaps two_view_detr, or with no "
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
    add("--set", metavar="KEY=VALUE", help="change one setting; repeatable", **repeatable)
    for flag, what in (
        ("--poses", "more poses for the body tokenizer"),
        ("--unlabelled", "more clouds for the radar tokenizer"),
        ("--simulation", "data from `w2b simulate`, for a streaming model"),
        ("--labelled", "another radar's labelled data, for recipe anywhere"),
        ("--upright", "captures in which nobody sits or lies, for recipe anywhere"),
    ):
        add(flag, type=Path, metavar="DATA", help=f"{what}; repeatable", **repeatable)


def run(flags: Namespace) -> None:
    from w2b_tf.training.distributed.cluster import read_cluster
    from w2b_tf.training.request import make_request

    cluster = read_cluster()
    request = make_request(
        run=flags.run,
        data=flags.data,
        split=flags.split,
        recipe=flags.recipe,
        settings=flags.set,
        seed=flags.seed,
        stage=flags.stage,
        poses=flags.poses,
        unlabelled=flags.unlabelled,
        simulation=flags.simulation,
        start_from=flags.start_from,
        labelled=flags.labelled,
        upright=flags.upright,
    )

    import_tensorflow()
    from w2b_tf.training.distributed.workers import join
    from w2b_tf.training.train import tensorboard_command, train

    trained = train(request, join(cluster) if cluster else None)
    if cluster and cluster.own:
        print(f"Run: {trained.folder}\nWorker 0 prints its figures.")
        return
    print(f"On {'simulated ' if trained.plan.simulated else ''}validation data:")
    for name in request.stages:
        print(f"  {name}: {trained.plan.task.summarise(trained.result(name).validation)}")
    if trained.plan.start:
        from w2b_tf.families.pose.finetuning import before_and_after, format_gain

        print(format_gain(before_and_after(trained)))
    else:
        for warning in trained.plan.warnings:
            print(warning)
    print(f"Run: {trained.folder}\nCurves and pictures: {tensorboard_command(trained)}")
