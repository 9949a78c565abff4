"""Wave2Body's named recipes."""

from dataclasses import replace

from data_pipeline.records import TI_CHANNELS
from w2b_tf.families.pose.schedules import BodyTraining
from w2b_tf.families.wave2body.recipe import (
    LocalizationTraining,
    RadarTraining,
    Recipe,
    TranslatorTraining,
)
from w2b_tf.models.config import (
    Architecture,
    BodyConfig,
    InputConfig,
    LocalizerConfig,
    RadarConfig,
    TranslatorConfig,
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


PRESETS = {
    "paper": PAPER,
    "paper_m4human": PAPER,
    "paper_mmbody": PAPER_MMBODY,
    "paper_mmbody_authors": PAPER_MMBODY_AUTHORS,
    "small": SMALL,
    "demo": DEMO,
    **_ablations("small", SMALL, raw_points=64),
    **_ablations("paper", PAPER, raw_points=1024),
}
