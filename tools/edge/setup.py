"""Builds the toolkit's own source and metadata, with only the libraries that estimating needs.

It keeps the toolkit's name. An installer then replaces one with the other, where two names would
share files and break each other when one is removed.
"""

import re
import tempfile
import tomllib
from pathlib import Path

from setuptools import find_packages, setup

LIBRARIES = (
    "absl-py",
    "ai-edge-litert",
    "google-crc32c",
    "numpy",
    "orjson",
    "paho-mqtt",
    "pillow",
    "protobuf",
    "pycocotools",
    "pydantic",
    "pyserial",
    "rosbags",
    "tqdm",
)

ROOT = Path("../..")
FULL = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT, LAYOUT = FULL["project"], FULL["tool"]["setuptools"]
REQUIREMENTS = {re.split(r"[^\w-]", line)[0]: line for line in PROJECT["dependencies"]}
PACKAGES = find_packages(ROOT, include=LAYOUT["packages"]["find"]["include"])

# A build folder that stayed would carry deleted modules into the next install.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        name=PROJECT["name"],
        version=f"{PROJECT['version']}+edge",
        description=f"{PROJECT['description'].partition(',')[0]}, on LiteRT",
        license_expression=PROJECT["license"],
        python_requires=PROJECT["requires-python"],
        install_requires=[REQUIREMENTS[name] for name in LIBRARIES],
        extras_require={"view": PROJECT["optional-dependencies"]["view"]},
        entry_points={"console_scripts": [f"{k} = {v}" for k, v in PROJECT["scripts"].items()]},
        packages=PACKAGES,
        package_dir={name: str(ROOT / name) for name in PACKAGES if "." not in name},
        package_data=LAYOUT["package-data"],
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
