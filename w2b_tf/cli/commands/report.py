"""Write one self-contained HTML page of a run or a study: tables, plots and an animation."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import check_targets
from w2b_tf.cli.flags.comparing import add_comparing_flags, chosen_runs, prepare_to_score


def add_flags(parser: ArgumentParser) -> None:
    add_comparing_flags(parser)
    parser.add_argument(
        "--out", type=Path, metavar="PAGE.html", help="default: report.html in the one RUN given"
    )
    parser.add_argument("--title", help="default: the name of the run or the study")
    parser.add_argument(
        "--skip_costs", action="store_true", help="show only the costs that were measured before"
    )


def run(flags: Namespace) -> None:
    runs, choices = chosen_runs(flags)
    for each in runs:
        each.require_finished("be reported on")
    if not flags.out and len(flags.runs) > 1:
        raise InputError("For several runs, say where the page goes with --out PAGE.html.")
    out = flags.out or flags.runs[0] / "report.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: give a file whose name ends in .html.")
    check_targets([out], flags.runs[0], flags.overwrite)
    prepare_to_score(runs, choices)
    from w2b_tf.studies.report import write_report

    name = flags.runs[0].resolve().name if len(flags.runs) == 1 else out.stem
    write_report(runs, out, flags.title or name, choices, measure_costs=not flags.skip_costs)
    print(f"Wrote {out}.")
