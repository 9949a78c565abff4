"""The flags that `compare` and `report` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipeline.errors import InputError
from w2b_tf.cli.flags.reading import add_overwrite_flag
from w2b_tf.console import import_tensorflow

if TYPE_CHECKING:
    from w2b_tf.evaluation.comparison import Choices
    from w2b_tf.training.run import Run


def add_comparing_flags(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run, or a study")
    parser.add_argument("--split", help="take only the runs of this split")
    parser.add_argument("--subset", choices=("test", "validation"), default="test")
    parser.add_argument(
        "--reference",
        metavar="ROW",
        help="the row, by its name or one of its runs, that differences are taken from "
        "(default: the paper's model or else the first, and of its rows the least changed)",
    )
    parser.add_argument(
        "--group",
        action="append",
        default=[],
        metavar="NAME=ACTION,...",
        help="an action group, in place of the data's own; repeatable",
    )
    parser.add_argument("--data", type=Path, help="where the runs' data is now, if it has moved")
    add_overwrite_flag(parser)


def chosen_runs(flags: Namespace) -> "tuple[list[Run], Choices]":
    from w2b_tf.evaluation.comparison import Choices
    from w2b_tf.evaluation.rows import find_runs

    found, notes = find_runs(flags.runs)
    runs = [run for run in found if flags.split in (None, run.plan.split)]
    if not runs:
        splits = ", ".join(dict.fromkeys(run.plan.split for run in found))
        raise InputError(f"--split {flags.split}: no run has it. They have {splits}.")
    return runs, Choices(flags.subset, flags.reference, _groups(flags.group), flags.data, notes)


def prepare_to_score(runs: "list[Run]", choices: "Choices") -> None:
    """Fails now if any run's data is gone, and imports TensorFlow only if it will be needed."""
    from w2b_tf.evaluation.scores import scores_path

    unscored = [run for run in runs if not scores_path(run, choices.subset).exists()]
    for run in unscored:
        run.data_folder(choices.data)
    if unscored:
        import_tensorflow()


def _groups(texts: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.partition("="))
        actions = [action.strip() for action in listed.split(",") if action.strip()]
        if not name or not actions:
            raise InputError(f"--group {text}: write it as NAME=ACTION,ACTION.")
        groups.setdefault(name, []).extend(actions)
    return groups
