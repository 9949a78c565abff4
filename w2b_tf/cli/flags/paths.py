"""The files that a command's flags name, for any command."""

from argparse import Namespace
from pathlib import Path

from w2b_tf.inference.export import CARD, SHIPPED, versions

_OUTPUT_FLAGS = ("out", "picture", "record")


def inputs_and_outputs(flags: Namespace) -> tuple[list[Path], list[Path]]:
    inputs: list[Path] = []
    outputs: list[Path] = []
    for name, value in vars(flags).items():
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path):
                (outputs if name in _OUTPUT_FLAGS else inputs).append(path)
    if getattr(flags, "overwrite", False):
        # Libraries read these by themselves, so the guard would not see it.
        inputs += [bag for folder in inputs for bag in folder.glob("*.db3")]
        if "model" in flags:
            model = flags.model or SHIPPED
            folders = [model] if (model / CARD).exists() else versions(model).values()
            inputs += [file for version in folders for file in version.rglob("*")]
    return inputs, outputs
