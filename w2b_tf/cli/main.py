"""The `w2b` command. Each subcommand imports what it needs only when it runs."""

import argparse
import os
import sys
from importlib.metadata import version
from itertools import takewhile
from typing import Any, NoReturn

from absl.flags import Error as FlagError
from absl.flags import FlagValues, argparse_flags

from data_pipeline.errors import InputError
from data_pipeline.io.files import NO_ROOM
from data_pipeline.io.guard import guarded
from w2b_tf.cli.commands import (
    benchmark,
    calibrate,
    compare,
    demo,
    doctor,
    evaluate,
    export,
    inspect,
    live,
    pair,
    predict,
    prepare,
    process,
    record,
    report,
    serve,
    simulate,
    study,
    train,
    view,
)
from w2b_tf.cli.flags.paths import inputs_and_outputs
from w2b_tf.console import log_plainly

COMMANDS = {
    "demo": demo,
    "prepare": prepare,
    "simulate": simulate,
    "inspect": inspect,
    "train": train,
    "evaluate": evaluate,
    "compare": compare,
    "study": study,
    "report": report,
    "export": export,
    "predict": predict,
    "view": view,
    "record": record,
    "live": live,
    "serve": serve,
    "pair": pair,
    "process": process,
    "calibrate": calibrate,
    "benchmark": benchmark,
    "doctor": doctor,
}


class _Parser(argparse_flags.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # With absl's --flagfile, but without the flags that libraries define for themselves.
        super().__init__(inherited_absl_flags=FlagValues(), **kwargs)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Flags take hyphens and underscores alike."""
        given = list(args)
        for i, word in enumerate(takewhile("--".__ne__, args)):
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                given[i] = f"--{name.replace('-', '_')}{equals}{value}"
        return super().parse_known_args(given, namespace)

    def error(self, message: str) -> NoReturn:
        print(f"{self.prog}: {message}. See `{self.prog} --help`.", file=sys.stderr)
        sys.exit(2)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="w2b", description="Human pose from millimetre-wave radar.")
    parser.add_argument("--version", action="version", version=f"w2b-tf {version('w2b-tf')}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_flags(
            subparsers.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
    return parser


def run(arguments: list[str]) -> int:
    parser = make_parser()
    try:
        flags = parser.parse_args(arguments)
    except FlagError as error:
        parser.error(str(error))
    try:
        with guarded(*inputs_and_outputs(flags)):
            COMMANDS[flags.command].run(flags)
    except InputError as error:
        print(f"w2b {flags.command}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As in `w2b evaluate RUN | head`.
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = " Make room, or write to another disk." if error.errno in NO_ROOM else ""
        print(f"w2b {flags.command}: {place}{error.strerror or error}.{remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = flags.command in ("prepare", "simulate", "train", "study", "demo")
        hint = " The same command goes on from here." if resumes else ""
        print(f"\nStopped.{hint}", file=sys.stderr)
        return 130
    return 0


def main(*command: str) -> NoReturn:
    # `bazel run` starts us in its own tree, and the user's paths are relative to their shell.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    log_plainly()
    sys.exit(run([*command, *sys.argv[1:]]))
