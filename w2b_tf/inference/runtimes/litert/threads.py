"""How many threads share each layer of a network."""

from pathlib import Path

from data_pipeline.io.processes import cores
from w2b_tf.inference.export import LITERT

# A smaller network takes a millisecond or less, and its threads would mostly wait for each other.
_LARGE_BYTES = 8 << 20


def threads_for(version: Path) -> int:
    file = version / LITERT
    return cores() if file.is_file() and file.stat().st_size > _LARGE_BYTES else 1
