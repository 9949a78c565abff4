"""Simulate, train every stage, evaluate, export, predict and draw."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, require_unused
from w2b_tf.console import import_tensorflow
from w2b_tf.families.tasks import TASKS_BY_FLAG

_MARK = ".w2b-demo"


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--task",
        choices=TASKS_BY_FLAG,
        default="points",
        help="clouds (default), or MMVR's heatmaps",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="by default runs/demo, or runs/heatmap_demo"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )


def run(flags: Namespace) -> None:
    from w2b_tf.training.request import make_request
    from w2b_tf.training.run import RECORD, Run

    task = TASKS_BY_FLAG[flags.task]
    out = flags.out or Path("runs", task.demo_recipe)
    if not (out / _MARK).exists():  # An earlier demo goes on; anything else is the user's.
        require_unused(out, "--out")
    elif (out / "run" / RECORD).exists() and Run(out / "run").plan.family.task is not task:
        raise InputError(f"{out}: has the demo of another --task. Choose another --out.")
    request = make_request(out / "run", recipe=task.demo_recipe, settings=flags.set)
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()

    import_tensorflow()
    from w2b_tf.evaluation.evaluate import evaluate
    from w2b_tf.serving.export import export
    from w2b_tf.training.train import tensorboard_command, train

    trained = train(request)
    report = evaluate(trained)
    with atomic_write(out / "evaluation.json") as draft:
        draft.write_text(json.dumps(report, indent=1))
    version = export(trained, out / "model")
    verdict, *files = task.show_demo(w2b_tf.load(version), report, out)
    print(
        f"{task.format_report(report, detailed=False)}\n\n{verdict}",
        f"Run:       {trained.folder}",
        f"Model:     {version}",
        *files,
        f"Curves:    {tensorboard_command(trained)}",
        sep="\n",
    )
