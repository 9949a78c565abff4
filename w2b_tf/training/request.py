"""Turns what the user asked for into a full, checked request, before TensorFlow is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.store.manifest import Manifest
from w2b_tf.families.stream.recipe import StreamRecipe
from w2b_tf.families.wave2body.presets import AnyRecipe, recipe_named, task_of
from w2b_tf.tasks import POINTS, Task, task_of_data
from w2b_tf.training.finetune.starting_model import ModelRecord, StartingModel, require_changeable
from w2b_tf.training.recipes import EXTRA_DATA
from w2b_tf.training.run import RECORD, START, DataLink, Run

SIMULATED = "simulated"  # The folder in a run that was given no data.
SCENES = "scenes-"  # Starts the name of a folder in a run that was given no --simulation.


@dataclass(frozen=True)
class Request:
    run: Path
    data: Path
    simulate: bool  # Whether `data` is still to be simulated.
    split: str
    poses: tuple[Path, ...]
    unlabelled: tuple[Path, ...]
    simulation: tuple[Path, ...]
    scene_minutes: float  # If not 0, so much of `simulation` is still to be simulated.
    recipe_name: str
    recipe: AnyRecipe
    seed: int
    stages: tuple[str, ...]
    start: StartingModel | None = None  # What to fine-tune.
    labelled: tuple[Path, ...] = ()
    upright: tuple[Path, ...] = ()

    def extra_links(self) -> dict[str, Any]:
        """The plan's fields for each kind of extra data."""
        return {
            kind: tuple(DataLink.to(folder, self.run) for folder in getattr(self, kind))
            for kind in EXTRA_DATA
        }


def make_request(
    run: Path | None = None,
    data: Path | None = None,
    split: str | None = None,
    recipe: str | None = None,
    settings: Sequence[str] = (),
    seed: int | None = None,
    stage: str | None = None,
    poses: Sequence[Path] = (),
    unlabelled: Sequence[Path] = (),
    simulation: Sequence[Path] = (),
    start_from: Path | None = None,
    labelled: Sequence[Path] = (),
    upright: Sequence[Path] = (),
) -> Request:
    """What is left out comes from `run`, if that exists, and else has its default."""
    if seed is not None and not 0 <= seed < 2**31:
        raise InputError(f"--seed must lie between 0 and {2**31 - 1}, not {seed}.")

    start = StartingModel.find(start_from) if start_from else None
    given = {"poses": poses, "unlabelled": unlabelled, "simulation": simulation}
    given |= {"labelled": labelled, "upright": upright}
    kept: dict[str, list[Path]] = {}
    if run is not None and (run / RECORD).exists():
        earlier = Run(run)
        if earlier.plan.start:
            start = start or StartingModel(run / START, ModelRecord.read(run / START))
        plan, data = earlier.plan, earlier.data_folder(data)
        if split not in (None, plan.split):
            raise InputError(
                f"{run}: this run belongs to split {plan.split!r}. For {split!r}, use a new --run."
            )
        split, seed = plan.split, plan.seed if seed is None else seed
        name, chosen = (recipe, recipe_named(recipe)) if recipe else (plan.recipe_name, plan.recipe)
        for kind in given:
            paths = [link.path for link in getattr(plan, kind)]
            kept[kind] = [run / path for path in paths if not path.startswith(SCENES)]
    else:
        if start and not data:
            raise InputError("--from needs --data to fine-tune on, such as that of `w2b pair`.")
        name = recipe or (_task_of(data).recipe if data else POINTS.demo_recipe)
        name, chosen = start.tuning_recipe() if start else (name, recipe_named(name))
        split, seed = _choose_split(data, split, task_of(chosen)), seed or 0
        run = run or Path(
            "runs", f"{data.resolve().name if data else SIMULATED}-{split}-{name}-{seed}"
        )
        _check_folder(run, data)
    if start and data:
        _check_tuning(run, recipe or poses or unlabelled, settings)
        start.require_fitting(data)
    if data and (task := _task_of(data)) is not task_of(chosen):
        raise InputError(
            f"{data}: recipe {name} is for {task_of(chosen).reads}, not {task.reads}. Choose a "
            f"--recipe such as {task.recipe}."
        )
    chosen = chosen.changed(*settings)
    stages = chosen.stages()
    if ("tuning" in stages) != bool(start):
        raise InputError("--set tuning: give --from MODEL to fine-tune, and leave it out not to.")
    poses, unlabelled, simulation, labelled, upright = _extra_data(name, chosen, given, kept)
    minutes = 0.0
    if not simulation and isinstance(chosen, StreamRecipe) and chosen.simulated_minutes:
        radars = "" if chosen.simulated_radars == "mars" else f"-{chosen.simulated_radars}"
        simulation = [run / f"{SCENES}{chosen.simulated_minutes:g}{radars}"]
        minutes = 0 if simulation[0].exists() else chosen.simulated_minutes
    if stage is not None and stage not in stages:
        raise InputError(f"Unknown --stage {stage!r}. Choose from {', '.join(stages)}.")

    return Request(
        run=run,
        data=data or run / SIMULATED,
        simulate=data is None and not (run / SIMULATED).exists(),
        split=split,
        poses=tuple(poses),
        unlabelled=tuple(unlabelled),
        simulation=tuple(simulation),
        scene_minutes=minutes,
        recipe_name=name,
        recipe=chosen,
        seed=seed,
        stages=(*stages[stage].parents, stage) if stage else tuple(stages),
        start=start,
        labelled=tuple(labelled),
        upright=tuple(upright),
    )


def _extra_data(
    name: str, recipe: AnyRecipe, given: Mapping[str, Sequence[Path]], kept: dict[str, list[Path]]
) -> list[Sequence[Path]]:
    """Of each kind, what was given, or else what the run has `kept` and the recipe can use."""
    for kind, folders in given.items():
        if folders and kind not in recipe.extra_data:
            advice = "Choose stream or anywhere" if kind == "simulation" else "Leave it out"
            raise InputError(f"Recipe {name} does not use --{kind}. {advice}.")
    extra = {kind: given[kind] or kept.get(kind, []) for kind in recipe.extra_data}
    for folder in chain(*extra.values()):
        if (task := _task_of(folder)) is not task_of(recipe):
            raise InputError(f"{folder}: holds {task.reads}, which recipe {name} cannot use.")
    body = getattr(recipe, "body_tokenizer", None)
    if "poses" in extra and body and body.prior == "mocap" and not extra["poses"]:
        raise InputError(f"Recipe {name} learns bodies from motion capture alone. Give --poses.")
    return [extra.get(kind, []) for kind in given]


def _check_tuning(run: Path, other_flags: object, settings: Sequence[str]) -> None:
    if (run / RECORD).exists() and not Run(run).plan.start:
        raise InputError(f"{run}: this run was trained from nothing. Fine-tune into a new --run.")
    if other_flags:
        raise InputError(
            "Fine-tuning keeps the model's recipe and tokenizers. Leave out --recipe, --poses and "
            "--unlabelled."
        )
    require_changeable(settings)


def _task_of(data: Path) -> Task:
    return task_of_data(Manifest.read(data).kind)


def _choose_split(data: Path | None, split: str | None, task: Task) -> str:
    names = list(Manifest.read(data).splits) if data else [task.simulated_split]
    if not names:
        raise InputError(
            f"{data}: has no splits, so it cannot be --data. Pass it as --poses or --unlabelled."
        )
    if split is not None and split not in names:
        raise InputError(
            f"Unknown --split {split!r}. {data or 'The simulator'} has {', '.join(names)}."
        )
    return split or names[0]


def _check_folder(run: Path, data: Path | None) -> None:
    if (run / RECORD).exists():
        Run(run).data_folder(data)
    elif run.exists() and (
        not run.is_dir()
        or any(not p.name.startswith((SIMULATED, SCENES, START, ".")) for p in run.iterdir())
    ):
        raise InputError(f"{run}: already exists, and is not a run. Choose another --run.")
