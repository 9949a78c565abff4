"""The `w2b` command. Each subcommand imports what it needs only when it runs."""

import argparse
import logging as python_logging
import os
import sys
from importlib.metadata import version
from typing import NoReturn

from absl import logging

from data_pipeline.errors import InputError
from w2b_tf.cli import benchmark, demo, doctor, evaluate, export, inspect, predict, prepare, train

COMMANDS = {
    "demo": demo,
    "prepare": prepare,
    "inspect": inspect,
    "train": train,
    "evaluate": evaluate,
    "export": export,
    "predict": predict,
    "benchmark": benchmark,
    "doctor": doctor,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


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
    flags = make_parser().parse_args(arguments)
    try:
        COMMANDS[flags.command].run(flags)
    except InputError as error:
        print(f"w2b {flags.command}: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"w2b {flags.command}: {place}{error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = " The same command goes on from here." if flags.command in ("train", "demo") else ""
        print(f"\nStopped.{hint}", file=sys.stderr)
        return 130
    return 0


def main(*command: str) -> NoReturn:
    # `bazel run` starts us in its own tree, and the user's paths are relative to their shell.
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    _log_plainly()
    sys.exit(run([*command, *sys.argv[1:]]))


def _log_plainly() -> None:
    """Our own notes as plain lines on standard error. Libraries speak only of errors."""
    ours = tuple(
        os.path.dirname(sys.modules[package].__file__ or "")
        for package in ("w2b_tf", "data_pipeline")
    )
    handler = python_logging.StreamHandler()
    handler.addFilter(lambda r: r.pathname.startswith(ours) or r.levelno >= python_logging.ERROR)
    python_logging.root.addHandler(handler)
    logging.get_absl_logger().setLevel(python_logging.INFO)
