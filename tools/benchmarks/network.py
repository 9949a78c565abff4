"""Recipe `paper` from points to joints, in each runtime and in eager PyTorch."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from tools.benchmarks.common import in_new_process, table
from tools.benchmarks.memory import runtime_peak_mb
from tools.benchmarks.torch_network import TorchNetwork
from w2b_tf.families.wave2body.presets import PAPER
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import RUNTIMES, load_runtime
from w2b_tf.models.weights import named_arrays
from w2b_tf.serving.export.writer import write_untrained
from w2b_tf.timing import median_seconds
from w2b_tf.training.run import Run

PEER = "eager PyTorch"


def measure(run: Run) -> str:
    with tempfile.TemporaryDirectory() as folder:
        version = Path(folder, "1")
        model = write_untrained(PAPER, version)
        spec = PAPER.spec(model.spec.data)
        card = Export.read(version).card
        batches = {n: card.example_inputs(n, PAPER.frame_points)[card.signature] for n in (1, 192)}
        runtimes = {name: load_runtime(name, Export.read(version)) for name in RUNTIMES}
        runtimes[PEER] = TorchNetwork(spec, named_arrays(model.weights))
        memory = {
            name: in_new_process(runtime_peak_mb, name, version, batches[192]) for name in RUNTIMES
        }

        # The race is fair only if all compute the same thing.
        joints = [runtime(batches[1])["joints"] for runtime in runtimes.values()]
        if np.median(np.ptp(joints, axis=0).max(axis=(1, 2))) > 1e-4:
            raise RuntimeError("The runtimes and the peer disagree on the joints.")
        seconds = {
            size: median_seconds(
                {name: partial(r, windows) for name, r in runtimes.items()}, seconds=1
            )
            for size, windows in batches.items()
        }

    rows = []
    for name in runtimes:
        row = [name if name == PEER else f"`{name}`"]
        for size, took in seconds.items():
            row += [f"{1000 * took[name] / size:.2f}", f"{took[PEER] / took[name]:.2f}"]
        rows.append([*row, f"{memory[name]:.0f}" if name in memory else "not measured"])
    header = ["Runtime", "ms, batch 1", "Times PyTorch", "ms a window, batch 192", "Times PyTorch"]
    return table([*header, "MB at batch 192"], rows)
