"""The streaming model's named recipes."""

from dataclasses import replace

from w2b_tf.families.pose.schedules import BodyTraining
from w2b_tf.families.stream.recipe import SequenceTraining, StreamRecipe, Variation
from w2b_tf.models.stream.config import (
    FrameConfig,
    MemoryConfig,
    StreamArchitecture,
    StreamBodyConfig,
    StreamInput,
)
from w2b_tf.training.recipes import Schedule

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
# At a higher rate, or with less simulation, it gets worse at the movements that the take lacks.
STREAM_TUNING = SequenceTraining(steps=300, simulated_share=0.45, **{**_SEQUENCES, "rate": 4e-4})
ADAPTATION = replace(STREAM_TUNING, simulated_share=0, unlabelled_share=0.5, validations=1)
TUNING_MINUTES = 20  # Of simulated people, who keep up the movements that the take lacks.
TUNING_VARIATION = Variation(
    share=0.5, mirror=True, scale=0.05, point_dropout=0.8, speed=0.2, one_sided=0.45
)


PRESETS = {"stream": STREAM, "anywhere": ANYWHERE}
