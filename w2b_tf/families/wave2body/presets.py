"""The named recipes."""

from dataclasses import replace

from data_pipeline.errors import InputError
from data_pipeline.records import TI_CHANNELS
from w2b_tf.families.baseline.presets import paper_baselines, small_baselines
from w2b_tf.families.baseline.recipe import BaselineRecipe
from w2b_tf.families.heatmap.recipe import HEATMAP_RECIPES, HeatmapRecipe
from w2b_tf.families.stream.recipe import SequenceTraining, StreamRecipe, Variation
from w2b_tf.models.config import (
    Architecture,
    BodyConfig,
    InputConfig,
    LocalizerConfig,
    RadarConfig,
    TranslatorConfig,
)
from w2b_tf.models.stream.config import (
    FrameConfig,
    MemoryConfig,
    StreamArchitecture,
    StreamBodyConfig,
    StreamInput,
)
from w2b_tf.tasks import HEATMAP, POINTS, Task
from w2b_tf.training.recipes import (
    BodyTraining,
    LocalizationTraining,
    RadarTraining,
    Recipe,
    Schedule,
    TranslatorTraining,
)

# The sizes and schedule that the authors used on M4Human.
PAPER = Recipe(
    radar_tokenizer=RadarTraining(
        epochs=80, batch=512, rate=3e-4, final_rate=None, weight_decay=1e-4
    ),
    body_tokenizer=BodyTraining(epochs=30, batch=2048, rate=1e-3, final_rate=1e-5),
    translator=TranslatorTraining(epochs=25, batch=192, rate_moves_each="epoch"),
    localization=LocalizationTraining(epochs=25, batch=1024, rate_moves_each="epoch"),
)

# With the crop and the real Doppler column that a user can have.
PAPER_MMBODY = PAPER.changed(
    "input.protocol=tracked",
    "input.frames=3",
    "input.channels=x,y,z,intensity,doppler",
    "radar_tokenizer.batch=1024",
    "body_tokenizer.batch=16384",
    "translator.batch=256",
    "localization.batch=256",
)
PAPER_MMBODY_AUTHORS = replace(PAPER_MMBODY, body_tuning=PAPER.body_tokenizer).changed(
    "input.protocol=authors",
    "input.channels=x,y,z,intensity,power",
    "input.max_points=200",
    "body_tuning.epochs=10",
    "translator.soft_temperature=1.25",
)

_SHORT: dict = {"rate": 2e-3, "final_rate": 1e-5, "warmup": 0.1, "validations": 8}
_PAIRED: dict = {
    **_SHORT,
    "batch": 64,
    "joint_loss": "euclidean",
    "tune_radar": True,
    "scale": 0.1,
    "shift_m": 0.1,
    "point_dropout": 0.3,
}

# For two cores and single-chip radars, whose frames have tens of points.
SMALL = Recipe(
    input=InputConfig(
        frames=8,
        channels=TI_CHANNELS,
        max_points=512,
        patches=16,
        patch_points=16,
        age=True,
        log_intensity=True,
        crop_margin_m=0.3,
    ),
    model=Architecture(
        radar=RadarConfig(point_width=32, width=64, layers=2, hidden=128, dropout=0),
        body=BodyConfig(width=16, hidden=128, dropout=0),
        translator=TranslatorConfig(
            width=64, cross_layers=1, self_layers=1, heads=4, head_width=16, hidden=128, dropout=0
        ),
        localizer=LocalizerConfig(width=64, hidden=128, dropout=0),
    ),
    radar_tokenizer=RadarTraining(steps=400, batch=64, **_SHORT),
    body_tokenizer=BodyTraining(
        steps=1500, batch=256, joint_loss="euclidean", joint_dropout=0, scale=0.15, **_SHORT
    ),
    translator=TranslatorTraining(steps=800, **_PAIRED),
    localization=LocalizationTraining(steps=2000, head_rate=2e-3, joints_weight=1, **_PAIRED),
)

DEMO = SMALL.changed(
    "radar_tokenizer.steps=100",
    "body_tokenizer.steps=600",
    "translator.steps=400",
    "localization.steps=400",
    *(f"{stage}.validations=2" for stage in SMALL.stages()),
)

_BRIEF: dict = {"rate": 4e-3, "final_rate": 1e-5, "warmup": 0.1, "validations": 2}
_SEQUENCES: dict = {
    **_BRIEF,
    "batch": 16,
    "weight_decay": 0.05,
    "optimizer": "muon",
    "muon_iterations": 3,
}

# For the room and the radar that it is trained with.
STREAM = StreamRecipe(
    family="stream",
    input=StreamInput(relative=True, drop_fixtures=True),
    variation=Variation(share=0.5, mirror=True, scale=0.15, point_dropout=0.8),
    radar_tokenizer=Schedule(steps=100, batch=16, **_BRIEF),
    body_tokenizer=BodyTraining(
        steps=1000, batch=256, joint_loss="euclidean", joint_dropout=0, **_BRIEF
    ),
    translator=SequenceTraining(steps=700, simulated_share=0.75, **_SEQUENCES),
    localization=SequenceTraining(steps=5500, simulated_share=0.15, **_SEQUENCES),
    calibration=SequenceTraining(steps=1000, simulated_share=0.3, **_SEQUENCES),
)

# The shipped model's: for any place in any room, and for any single-chip radar. It learns from
# simulation alone for most of its time, and then from real data too.
_GENERAL: dict = {
    **_SEQUENCES,
    "batch": 32,
    "frames": 40,
    "validations": 1,
    "settling_s": 1.0,
    "bone_weight": 1.0,
    "stride_weight": 0.7,
    "rhythm_weight": 0.35,
    "embedding_weight": 0.02,
    "residual_weight": 0.02,
}
_LONG: dict = {**_GENERAL, "rate": 2.2e-3, "final_rate": 3e-4, "warmup": 0.01}
_MIXED: dict = {
    **_GENERAL,
    "rate": 1e-3,
    "warmup": 0.03,
    "simulated_share": 0.54,
    "labelled_share": 0.28,
    "upright_share": 0.04,
}
ANYWHERE = StreamRecipe(
    family="stream",
    input=StreamInput(
        position=False,
        relative=True,
        drop_fixtures=True,
        find_mounting=True,
        centre_s=0.3,
        max_gap_periods=6000,  # Loggers leave out the empty frames of someone who keeps still.
    ),
    model=StreamArchitecture(
        radar=FrameConfig(point_widths=(48, 64)),
        body=StreamBodyConfig(width=8, hidden=64, dropout=0, lengths_s=30),
        translator=MemoryConfig(width=256),
    ),
    variation=Variation(
        mirror=True,
        scale=0.08,
        stretch=0.04,
        turn=0.2,
        height_m=0.05,
        point_dropout=0.5,
        noise_m=0.03,
        channel_dropout=0.05,
        speed=0.1,
    ),
    simulated_minutes=2400,
    simulated_radars="many",
    radar_tokenizer=STREAM.radar_tokenizer,
    body_tokenizer=replace(STREAM.body_tokenizer, steps=3000),
    translator=SequenceTraining(steps=32000, localize=True, simulated_share=1, **_LONG),
    localization=SequenceTraining(steps=4000, **_MIXED),
    calibration=SequenceTraining(steps=1200, **_MIXED),
)

# For `w2b train --from`: a few minutes of one person, in one room.
STREAM_TUNING = SequenceTraining(steps=300, simulated_share=0.25, **{**_SEQUENCES, "rate": 1e-3})
TUNING_MINUTES = 20  # Of simulated people, who keep up the movements that the take lacks.
TUNING_VARIATION = Variation(share=0.5, mirror=True, scale=0.05, point_dropout=0.8, speed=0.2)
WINDOW_TUNING: dict = {
    "epochs": None,
    "steps": 400,
    "batch": 64,
    "warmup": 0.1,
    "rate_moves_each": "step",
    "validations": 8,
}


def _ablations(name: str, recipe: Recipe, raw_points: int) -> dict[str, Recipe]:
    """Section 4.4. A raw point is a patch of one, and its encoder learns from the labels alone."""
    raw = recipe.changed(
        f"input.patches={raw_points}",
        "input.patch_points=1",
        "translator.tune_radar=true",
        "localization.tune_radar=true",
    )
    return {
        f"{name}_no_body_tokenizer": replace(recipe, body_tokenizer=None),
        f"{name}_no_radar_tokenizer": replace(raw, radar_tokenizer=None),
        f"{name}_dataset_prior": recipe.changed("body_tokenizer.prior=dataset"),
        f"{name}_mocap_prior": recipe.changed("body_tokenizer.prior=mocap"),
    }


PointRecipe = Recipe | StreamRecipe | BaselineRecipe
AnyRecipe = PointRecipe | HeatmapRecipe
RECIPES: dict[str, AnyRecipe] = {
    "paper": PAPER,
    "paper_m4human": PAPER,
    "paper_mmbody": PAPER_MMBODY,
    "paper_mmbody_authors": PAPER_MMBODY_AUTHORS,
    "small": SMALL,
    "demo": DEMO,
    "stream": STREAM,
    "anywhere": ANYWHERE,
    **_ablations("small", SMALL, raw_points=64),
    **_ablations("paper", PAPER, raw_points=1024),
    **small_baselines(SMALL),
    **paper_baselines(PAPER.input),
    **paper_baselines(PAPER_MMBODY_AUTHORS.input, "_mmbody", batch=32),
    **HEATMAP_RECIPES,
}


def task_of(recipe: AnyRecipe) -> Task:
    return HEATMAP if isinstance(recipe, HeatmapRecipe) else POINTS


def recipe_named(name: str) -> AnyRecipe:
    if name not in RECIPES:
        raise InputError(f"Unknown --recipe {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name]
