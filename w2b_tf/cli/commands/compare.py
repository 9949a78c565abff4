"""Compare runs: means over seeds, and an interval for each difference."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import check_targets
from w2b_tf.cli.flags.comparing import add_comparing_flags, chosen_runs, prepare_to_score


def add_flags(parser: ArgumentParser) -> None:
    add_comparing_flags(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="also write comparison.md, .tex and .csv there"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    from w2b_tf.evaluation.rows import require_comparable
    from w2b_tf.studies.compare import FILES, write_comparison
    from w2b_tf.viz.table_formats import markdown

    runs, choices = chosen_runs(flags)
    require_comparable(runs)
    task = runs[0].plan.family.task
    if flags.out:
        if flags.out.is_file() or flags.out.suffix in (Path(name).suffix for name in FILES):
            raise InputError(f"--out {flags.out}: give a folder, for {', '.join(FILES)}.")
        check_targets([flags.out / name for name in FILES], runs[0].folder, flags.overwrite)
    prepare_to_score(runs, choices)
    if flags.out:
        comparison = write_comparison(runs, flags.out, choices)
        logging.info("Wrote %s in %s.", ", ".join(FILES), flags.out)
    else:
        comparison = task.compare(runs, choices)
    print(json.dumps(comparison.as_json()) if flags.json else markdown(task.tables(comparison)))
