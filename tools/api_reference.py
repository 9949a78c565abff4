"""Writes docs/api.md from the public docstrings: python -m tools.api_reference"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import w2b_tf

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
ATTRIBUTE = re.compile(r"^    (\w+(?::| =) .*?)(?:  #(.*))?$", re.MULTILINE)
NAMES = (
    *(f"w2b_tf.{name}" for name in w2b_tf.__all__),
    "w2b_tf.inference.estimator.Estimator",
    "w2b_tf.inference.person.Person",
    "w2b_tf.inference.heatmap_estimator.HeatmapEstimator",
    "w2b_tf.training.run.Run",
    "w2b_tf.training.registry.register",
    "data_pipeline.read",
    "data_pipeline.preparation.write_store",
)


def call(function: Any) -> str:
    """How to call it, without the annotations."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return f"`{function.__name__}{inspect.Signature(bare)}`"


def members(kind: type) -> Iterator[str]:
    """A class's attributes with their comments, and then its documented methods."""
    for code, note in ATTRIBUTE.findall(inspect.getsource(kind)):
        if not code.startswith("_"):
            yield f"- `{code}`{note and ':'}{note}"
    for name, member in vars(kind).items():
        if isinstance(member, FunctionType | property) and member.__doc__ and name[0] != "_":
            shown = f"`{name}`" if isinstance(member, property) else call(member)
            yield f"- {shown}: {' '.join(member.__doc__.split())}"


def render() -> str:
    parts = ["# API reference", "`python -m tools.api_reference` writes this page from docstrings."]
    parts.append(inspect.getdoc(w2b_tf) or "")
    for name in NAMES:
        thing = pkgutil.resolve_name(name)
        doc = inspect.getdoc(thing) or ""
        body = [doc, "\n".join(members(thing))] if inspect.isclass(thing) else [call(thing), doc]
        parts += [f"## `{name}`", *body]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
