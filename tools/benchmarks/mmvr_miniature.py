"""Takes each paper-size heatmap model through the commands, on a miniature copy of MMVR.

python -m tools.benchmarks.mmvr_miniature [RECIPE ...] [--set KEY=VALUE]
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import cast

import numpy as np

import w2b_tf
from tests.support.heatmap_miniatures import write_mmvr
from tools import build_model
from tools.benchmarks.common import table
from w2b_tf.families.heatmap.data import HeatmapData
from w2b_tf.families.heatmap.presets import PRESETS
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run

PAPER_SIZE = [name for name in PRESETS if name.startswith("paper_")]
BRIEFLY = ("steps=2", "batch=1", "validations=1")


def w2b(*words: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        build_model.w2b(*words)
    return printed.getvalue()


def row(name: str, changes: list[str], data: Path, work: Path) -> list[str]:
    run, export = work / "run", work / "model"
    stages = PRESETS[name].stages()
    settings = [f"--set={stage}.{setting}" for stage in stages for setting in BRIEFLY]
    settings += [f"--set={change}" for change in changes]
    w2b("train", "--data", data, "--split", "P1S1", "--recipe", name, "--run", run, *settings)
    report = json.loads(w2b("evaluate", run, "--json"))
    w2b("export", run, "--out", export)

    model = load_model(Run(run))
    windows = cast(HeatmapData, Run(run).open_data()).windows(model.spec.input, "test")
    maps = windows.load(np.array([len(windows) - 1]))["maps"]
    found, expected = w2b_tf.load(export).runtime({"log_maps": maps}), model({"maps": maps})
    gap = max(np.abs(found[k] - v).max() / np.abs(v).max() for k, v in expected.items())
    size = sum(path.stat().st_size for path in export.rglob("*") if path.is_file())
    scored = ", ".join(model.tasks) + f" of {report['frames']} frames"
    return [name, f"{model.count_params() / 1e6:.1f}", scored, f"{size / 1e6:.0f}", f"{gap:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=PAPER_SIZE, metavar="RECIPE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    flags, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        source, data = write_mmvr(Path(folder, "MMVR"), frames=2), Path(folder, "data")
        w2b("prepare", source, "--format", "mmvr", "--out", data, "--workers", 1)
        for name in flags.recipes:
            with tempfile.TemporaryDirectory() as work:
                rows.append(row(name, flags.set, data, Path(work)))
    header = ["Recipe", "Weights (M)", "Scored", "Export (MB)", "Largest relative gap from Keras"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
