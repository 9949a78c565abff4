"""Write a run, or the shipped model, as the next version of a SavedModel."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from w2b_tf.console import import_tensorflow


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", type=Path, nargs="?", metavar="RUN", help="by default the shipped model"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="holds the versions")


def run(flags: Namespace) -> None:
    if flags.run is None:
        from w2b_tf.serving.export.publishing import export_shipped

        print(f"Wrote {export_shipped(flags.out)}")
        return

    from w2b_tf.training.run import Run

    trained = Run(flags.run)
    trained.require_finished("export")

    import_tensorflow()
    from w2b_tf.serving.export import export

    print(f"Wrote {export(trained, flags.out)}")
