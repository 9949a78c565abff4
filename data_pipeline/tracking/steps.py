"""What a model asks of the scene. It is apart, so that reading a card imports no tracker."""

from typing import NamedTuple

HINTS = 3  # The length of a frame's `View.hints`.


class SceneSteps(NamedTuple):
    """What a model was trained with, besides the tracker and any known mounting."""

    drop_fixtures: bool = False
    find_mounting: bool = False
