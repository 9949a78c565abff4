"""Name the versions, devices and kernels in use, and test the kernels."""

import json
import platform
from argparse import ArgumentParser, Namespace
from importlib import metadata
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from w2b_tf.cli.commands.inspect import in_words
from w2b_tf.viz.table_formats import aligned

# The driver's device files, on Linux and under WSL.
GPU_FILES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")
_PACKAGES = ("w2b-tf", "tensorflow", "keras", "numpy", "ai-edge-litert")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    report = examine()
    if flags.json:
        print(json.dumps(report))
    else:
        advice = report.pop("advice")
        rows = [[f"{key.replace('_', ' ')}:", in_words(value)] for key, value in report.items()]
        print(*aligned(rows, (0, 1)), *advice, sep="\n")
    if any(result != "passed" for result in report["self_test"].values()):
        raise InputError("The kernels failed their self-test. Reinstall w2b-tf, and report this.")


def examine() -> dict[str, Any]:
    import tensorflow as tf

    from w2b_tf.ops import native
    from w2b_tf.ops.self_test import faulty_ops

    gpus = tf.config.get_visible_devices("GPU")
    names = [tf.config.experimental.get_device_details(g).get("device_name", g.name) for g in gpus]
    devices = [d for d in native.devices() if d == "CPU" or gpus]
    faults = {device: faulty_ops(device) for device in devices}

    advice = []
    if not gpus and any(Path(name).exists() for name in GPU_FILES):
        advice.append(
            "A GPU is present but unused: TensorFlow does not see it. Run `make setup GPU=1`, and "
            "check the driver and CUDA_VISIBLE_DEVICES."
        )
    elif gpus and "GPU" not in devices:
        advice.append("The GPU is unused by the native ops. Run `make setup GPU=1` to build them.")
    return {
        "versions": {"python": platform.python_version(), **{p: _version(p) for p in _PACKAGES}},
        "device": ", ".join(names) or f"CPU ({platform.machine()})",
        "ops": native.status(),
        "numpy_kernels": _instruction_set(),
        "self_test": {
            d: f"FAILED {', '.join(ops)}" if ops else "passed" for d, ops in faults.items()
        },
        "advice": advice,
    }


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _instruction_set() -> str:
    from w2b_tf.ops.numpy import instruction_sets

    return instruction_sets()[-1]
