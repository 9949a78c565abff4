import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np

from tests.support import ROOT


def random_clouds(count):
    """Some are empty. Every value is one that each firmware can send."""
    rng = np.random.default_rng(0)
    steps = (1 / 512, 1 / 512, 1 / 512, 0.356, 1)
    lowest, highest = (-512, 512, -512, -5, 5), (512, 1536, 512, 5, 40)
    return [(rng.integers(lowest, highest, (i * 3 % 7, 5)) * steps).tolist() for i in range(count)]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def started(line):
    """`w2b` in a process of its own."""
    with subprocess.Popen(
        [sys.executable, "-m", "w2b_tf", *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
    ) as process:
        try:
            yield process
        finally:
            process.terminate()  # So that `serve` ends any server of its own.
            try:
                process.wait(60)
            finally:
                process.kill()
