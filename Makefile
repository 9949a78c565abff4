PYTHON ?= python3.11
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
NATIVE := setup.py cc_ops/sources.bzl $(wildcard cc_ops/*/*.cc cc_ops/*/*.h)

.PHONY: demo test lint setup constraints

demo: setup
	$(BIN)/w2b demo

test: setup lint
	@if command -v bazel >/dev/null; then bazel test //...; \
	else echo "The Bazel tests were not run: no bazel, micromamba or conda on PATH."; fi
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

setup: .venv/installed
	@tools/bazel/install.sh

# TensorFlow goes in first, so that the ops build against it and it is downloaded only once.
.venv/installed: pyproject.toml constraints.txt $(NATIVE)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) setuptools tensorflow
	$(PIP) --no-build-isolation --editable '.[dev]'
	touch $@

# Pins the newest releases that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet --upgrade setuptools '.[dev]'
	build/pins/bin/pip list --format=freeze --exclude pip --exclude w2b-tf > constraints.txt
