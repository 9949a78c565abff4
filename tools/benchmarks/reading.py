"""The processor time to read an hour's capture, and the memory of `w2b inspect` on one and on ten.

`python -m tools.benchmarks.reading [FORMAT...]` takes ten hours of the formats that it is given.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data_pipeline.captures.formats import open_capture
from data_pipeline.options import Options
from data_pipeline.records import Recording
from tools.benchmarks.captures import FORMATS, real_recording, write_capture
from tools.benchmarks.common import table

USUAL = ("packets", "w2b", "csv")
HOUR_S = 3600
# A child's ru_maxrss starts from its parent's, so it reports its own peak.
_INSPECT = """
import sys
from tools.benchmarks.common import memory_mb
from w2b_tf.cli.main import run
assert not run(["inspect", sys.argv[1]])
print(memory_mb("self", "VmHWM"))
"""


def inspect_peak_mb(capture: Path) -> float:
    output = subprocess.check_output([sys.executable, "-c", _INSPECT, capture], text=True)
    return float(output.splitlines()[-1])


def read_seconds(capture: Path) -> float:
    """To read and check it, and to go through its frames."""
    start = time.process_time()
    for _ in open_capture(capture, Options()):
        pass
    return time.process_time() - start


def row(name: str, source: Recording, with_ten_hours: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        short, hour = (write_capture(Path(folder), name, s, source) for s in (20, HOUR_S))
        short_ms = 1000 * min(read_seconds(short) for _ in range(3))
        size_mb = sum(path.stat().st_size for path in (hour, *hour.glob("*"))) / 1e6
        one = inspect_peak_mb(hour)
        cells = [
            name,
            f"{short_ms:.0f}",
            f"{size_mb:.0f}",
            f"{read_seconds(hour):.2f}",
            f"{one:.0f}",
        ]
        if not with_ten_hours:
            return [*cells, ""]
        ten = inspect_peak_mb(write_capture(Path(folder), name, 10 * HOUR_S, source))
        return [*cells, f"{ten:.0f} ({ten / one - 1:+.0%})"]


def main(names: list[str]) -> None:
    source = real_recording()
    header = ["Format", "Read 20 s, ms", "An hour, MB", "Read an hour, s"]
    header += ["`inspect`, an hour, MB", "`inspect`, ten hours, MB"]
    print(table(header, (row(name, source, name in (names or USUAL)) for name in names or FORMATS)))


if __name__ == "__main__":
    main(sys.argv[1:])
