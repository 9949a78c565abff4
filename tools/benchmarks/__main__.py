import argparse
import importlib
import os
import re
from pathlib import Path

SECTIONS = ("ops", "network", "agreement", "training")
PAGE = Path(__file__).parents[2] / "docs" / "results.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks")
    parser.add_argument("run", type=Path, help="a finished run on prepared MARS")
    parser.add_argument("--only", choices=SECTIONS, action="append")
    flags = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    from w2b_tf.training.run import Run

    run = Run(flags.run)
    for name in flags.only or SECTIONS:
        text = importlib.import_module(f"tools.benchmarks.{name}").measure(run)
        print(text, end="\n\n", flush=True)
        before, _, after = re.split(f"<!-- /?{name} -->", PAGE.read_text())
        PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")


if __name__ == "__main__":
    main()
