"""Finds the family of a recipe. The engine knows none of them: they are plug-ins, and it loads
the built-in ones when the first is looked up."""

from __future__ import annotations

import functools
import importlib
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, ValidationInfo

from data_pipeline.errors import InputError, UnknownKindError
from w2b_tf.training.recipes import BaseRecipe

if TYPE_CHECKING:
    from w2b_tf.families.family import Family, Task


@functools.cache
def _families() -> dict[str, Family]:
    names = importlib.import_module("w2b_tf.families").BUILT_IN
    return {n: importlib.import_module(f"w2b_tf.families.{n}.family").FAMILY for n in names}


def register(family: Family) -> None:
    """Makes a family of your own, and its presets, known to this process."""
    others = [other for other in _families().values() if other.name != family.name]
    if taken := {name for other in others for name in other.presets} & set(family.presets):
        raise InputError(f"There is already a recipe {min(taken)!r}. Choose another name.")
    _families()[family.name] = family


def presets() -> dict[str, BaseRecipe]:
    return {name: r for family in _families().values() for name, r in family.presets.items()}


def recipe_named(name: str) -> BaseRecipe:
    if name not in presets():
        raise InputError(f"Unknown --recipe {name!r}. Choose from {', '.join(presets())}.")
    return presets()[name]


def family_of(recipe: BaseRecipe) -> Family:
    return next(family for family in _families().values() if family.recipe_type is type(recipe))


def task_of_data(kind: str | None) -> Task:
    """With no data, the first family's."""
    return next(f.task for f in _families().values() if kind in (None, *f.task.data_kinds))


def _read_recipe(fields: Any) -> BaseRecipe:
    if not isinstance(fields, dict):
        raise ValueError("must be an object")
    name = str(fields.get("family", next(iter(_families()))))
    if name not in _families():
        raise UnknownKindError(
            f"its model is of family {name!r}, which is not registered. Use the script that "
            "defines it, or upgrade w2b-tf."
        )
    return TypeAdapter(_families()[name].recipe_type).validate_python(fields)


def _read_statistics(fields: Any, info: ValidationInfo) -> Any:
    if "recipe" not in info.data:  # Its own fault is the one to report.
        return fields
    family = family_of(info.data["recipe"])
    return TypeAdapter(family.statistics_type).validate_python(fields)


# For stored records. The statistics must follow a field named `recipe`.
StoredRecipe = Annotated[BaseRecipe, PlainValidator(_read_recipe), PlainSerializer(asdict)]
StoredStatistics = Annotated[Any, PlainValidator(_read_statistics), PlainSerializer(asdict)]
