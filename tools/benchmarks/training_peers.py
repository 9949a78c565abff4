"""A training step of `stream` and of `paper`'s translator, beside eager PyTorch.

    python -m tools.benchmarks.training_peers [--data MARS] [--paper_batch N]

Both sides are given the same prepared batches, so neither's time has the loading in it.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import torch

from data_pipeline.io.processes import cores
from tools.benchmarks.common import table
from tools.benchmarks.torch_steps import StreamTwin, TranslatorTwin
from w2b_tf.studies.timing import stage_runner, untrained_run
from w2b_tf.timing import median_seconds
from w2b_tf.training.stage_runner import StageRunner
from w2b_tf.training.tracing import quick_tracing

BATCHES = 4


def steps(runner: StageRunner, kind: type) -> dict[str, Callable[[], object]]:
    """Ours and the twin's, once they have been shown to compute the same."""
    stage, twin = runner.stage, kind(runner.stage)
    batches = list(runner.training_batches(range(BATCHES)))
    if "tokens" in batches[0]:  # The twin masks nothing.
        batches = [batch | {"present": batch["present"] | True} for batch in batches]
    copies = [{name: torch.tensor(v.numpy()) for name, v in batch.items()} for batch in batches]
    twin.training = False
    theirs = {name: loss.item() for name, loss in twin.losses(copies[0]).items()}
    for name, (total, weight) in stage.measure(batches[0], training=False).losses.items():
        if not np.isclose(total / weight, theirs[name], rtol=1e-3):
            raise RuntimeError(f"The twin disagrees on the loss {name!r}.")
    twin.training = True
    ours, others = cycle(batches), cycle(copies)
    return {
        "ours": lambda: float(runner.idle_step(next(ours))[1]),
        "twin": lambda: twin.step(next(others)),
    }


def races(data: Path | None, paper_batch: int) -> Iterator[tuple[str, int, dict]]:
    for recipe, name, kind, settings, folder in (
        ("stream", "localization", StreamTwin, [], data),
        ("paper", "translator", TranslatorTwin, [f"translator.batch={paper_batch}"], None),
    ):
        with untrained_run(recipe, settings, folder) as run:
            runner = stage_runner(name, run, run.open_data())
            yield f"`{recipe}`, `{name}`", runner.stage.schedule.batch, steps(runner, kind)


@quick_tracing()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="for `stream`; by default simulated scenes")
    parser.add_argument("--paper_batch", type=int, default=192)
    flags = parser.parse_args()
    torch.set_num_threads(cores())
    rows = []
    for label, batch, calls in races(flags.data, flags.paper_batch):
        ours, twin = median_seconds(calls, rounds=7, seconds=1).values()
        rows.append([label, str(batch), *(f"{1000 * s:.1f}" for s in (ours, twin))])
        rows[-1].append(f"{twin / ours:.2f}")
    print(table(["Step", "Batch", "Ours, ms", "Eager PyTorch, ms", "Times as fast"], rows))


if __name__ == "__main__":
    main()
