"""A network for the tests' workers. TensorFlow listens on every interface, so this has only one."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

_TOOLS = ("unshare", "nsenter", "ip")
_HOLD = "ip link set lo up && echo up && exec cat"


@contextmanager
def loopback_only():
    """Yields the words that run a command in a new network namespace. With none, it skips."""
    if not all(map(shutil.which, _TOOLS)):
        pytest.skip(f"keeping workers off the network needs {', '.join(_TOOLS)}")
    command = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", _HOLD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("keeping workers off the network needs a user and a network namespace")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
