"""TensorFlow never gives back all of a model's memory, nor a GPU, so jobs get a process each."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from data_pipeline.io.processes import run_in_subprocess
from w2b_tf.training.recipes import BaseRecipe
from w2b_tf.training.registry import family_of

T = TypeVar("T")


def isolated(recipes: Iterable[BaseRecipe], function: Callable[..., T], *arguments: Any) -> T:
    """In a new process, unless one of the recipes needs code that only this one has."""
    if any(family_of(recipe).is_users_own(recipe) for recipe in recipes):
        return function(*arguments)
    return run_in_subprocess(function, *arguments, setup=f"{__package__}.subprocess_setup")
