"""What each idea in recipe `stream` is worth, on a short schedule.

python -m tools.benchmarks.ablation DATA SPLIT WORK  (DATA: prepared MARS)
"""

import argparse
import os
from pathlib import Path

from data_pipeline.store.points import Store
from tools.benchmarks.common import in_new_process, table
from w2b_tf.evaluation.pose.metrics import Errors
from w2b_tf.families.stream.data import StreamData
from w2b_tf.training.request import make_request

SHORT = ("translator.steps=400", "localization.steps=1000")
PAIRED = ("translator", "localization")
CHANGES = {
    "Nothing": (),
    "No simulated people": ("simulated_minutes=0",),
    "No mirror or scale": ("variation.share=0",),
    "No dropped points": ("variation.point_dropout=0",),
    "A frozen radar tokenizer": tuple(f"{stage}.tune_radar=false" for stage in PAIRED),
    "No residual on the codes": ("model.translator.residual=false",),
    "Bone lengths inside the codes": ("model.body.lengths_s=none",),
    "No smoothness loss": ("localization.smoothness_weight=0",),
    "AdamW in place of Muon": tuple(f"{stage}.optimizer=adamw" for stage in PAIRED),
    "With intensity": ("input.channels=x,y,z,doppler,intensity",),
}


def errors(data: Path, split: str, work: Path, settings: tuple[str, ...]) -> list[str]:
    """All share one run, so that a stage which a change leaves alone is trained once."""
    from w2b_tf.families.stream.prediction import predict
    from w2b_tf.training.loading import load_model
    from w2b_tf.training.train import train

    request = make_request(work, data, split, "stream", (*SHORT, *settings), stage="localization")
    model, store = load_model(train(request), request.stages), Store(data)
    positions, joints, _ = predict(model, StreamData(store, split), "test")
    scores = Errors.between(joints, *store.labels(positions)).overall()
    return [f"{scores[key]:.1f}" for key in ("mpjpe_mm", "root_aligned_mm")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.ablation")
    parser.add_argument("data", type=Path)
    parser.add_argument("split")
    parser.add_argument("work", type=Path, help="a run; it goes on from where it stopped")
    flags = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    rows = [
        [name, *in_new_process(errors, flags.data, flags.split, flags.work, settings)]
        for name, settings in CHANGES.items()
    ]
    print(table(["Change", "Absolute", "Root-aligned"], rows))


if __name__ == "__main__":
    main()
