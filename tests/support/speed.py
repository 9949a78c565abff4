"""Tiny models spend their time on building graphs, not on running them."""

import fcntl
import os
from unittest.mock import patch

from w2b_tf.training import tracing


def with_grappler():
    """Has short stages optimised as long ones are. Keep it on one training of each family.

    Rounding may differ, so runs whose bits are compared must all use it, or none.
    """
    return patch.object(tracing, "GRAPPLER_STEPS", 0)


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` filled, in whichever test process asked first."""
    base = tmp_path_factory.getbasetemp()
    home = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, done = home / name, home / f"{name}.done"
    with (home / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            make(folder)
            done.touch()
    return folder
