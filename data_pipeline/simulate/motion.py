"""The procedural activities, by name."""

from collections.abc import Callable
from functools import partial

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.simulate import exercises, gait, resting
from data_pipeline.simulate.body import SIDES, Physique
from data_pipeline.simulate.posture import Posture, solve

_ACTIVITIES: dict[str, Callable[[Posture, Physique, np.random.Generator], None]] = {
    "walk": gait.walk,
    "turn": gait.turn,
    "sit": resting.sit,
    "lie_down": resting.lie_down,
    "left_arm": partial(exercises.raise_arms, sides=[0]),
    "right_arm": partial(exercises.raise_arms, sides=[1]),
    "both_arms": partial(exercises.raise_arms, sides=[0, 1]),
    "squat": exercises.squat,
    "jumping_jack": exercises.jumping_jack,
    "march": exercises.march,
    **{
        f"{name}_{exercise.__name__}": partial(exercise, side=side)
        for exercise in (exercises.front_lunge, exercises.side_lunge, exercises.limb_extension)
        for side, name in enumerate(SIDES)
    },
}
BASIC_ACTIVITIES = tuple(_ACTIVITIES)  # Those of the heatmaps' rooms.
_ACTIVITIES |= {
    activity.__name__: activity
    for activity in (
        *(gait.pace, gait.walk_past, gait.walk_backwards),
        *(exercises.bob, exercises.jump, exercises.star_jump, exercises.box, exercises.wave),
        *(resting.stand_still, resting.sit_still, resting.come_and_stand, resting.come_and_sit),
        *(resting.sit_on_floor, resting.crouch, resting.lie_on_side),
    )
}
ACTIVITIES = tuple(_ACTIVITIES)
ACTIONS = ("left_arm", "right_arm", "squat", "jumping_jack", "march")  # Those of the demo.


def perform(person: Physique, activity: str, samples: int, rng: np.random.Generator) -> np.ndarray:
    """[samples, 22, 3] at `body.RATE`, from about the origin, with the floor at 0."""
    if activity not in _ACTIVITIES:
        raise InputError(f"No activity is called {activity}. Use one of {', '.join(ACTIVITIES)}.")
    posture = Posture.standing(person, samples, rng)
    _ACTIVITIES[activity](posture, person, rng)
    return solve(person, posture, rng)
