# Each target does its own set-up. The machine needs Python 3.11 or later, Node 20 or later, and make.

PYTHON ?= python3
FIRST_SEED ?= 0
HISTORIES ?= 100000
BIN := .venv/bin
PYTHON_READY := .venv/.installed
NODE_READY := node_modules/.installed
# Compiling all of aws-cdk-lib takes a minute, so pip compiles nothing and Python keeps what it compiles as it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dev install test lint pytest test-slow simulate bench pins clean relink

demo: $(PYTHON_READY)
	$(BIN)/osb demo

dev: $(PYTHON_READY)
	$(BIN)/osb dev --sample-broker

install: $(PYTHON_READY) $(NODE_READY)

test: lint pytest

# One process takes the tests on the emulator, and the other the rest.
pytest: install
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup --cov=osb_platform.lifecycle --cov-fail-under=100

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# OpenTofu and its AWS provider come from conda-forge, where micromamba is at hand.
OSB_TEST_TOFU ?= $(if $(shell command -v micromamba),$(CURDIR)/.tofu)

test-slow: install $(OSB_TEST_TOFU)
	OSB_TEST_TOFU=$(OSB_TEST_TOFU) $(BIN)/pytest -m slow

$(CURDIR)/.tofu:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge opentofu terraform-provider-aws

simulate: $(PYTHON_READY)
	$(BIN)/python -m tests.simulation --first $(FIRST_SEED) --histories $(HISTORIES)

bench: $(PYTHON_READY)
	$(BIN)/python -m benchmarks

# Keeps every pin that still fits. To move them too: make pins PINS=--upgrade
pins: $(PYTHON_READY)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile $(RESOLVE) pyproject.toml --extra dev --output-file requirements.txt
	$(BIN)/uv pip compile $(RESOLVE) infra/osb_infra/lambda-requirements.in --constraint requirements.txt \
		--output-file infra/osb_infra/lambda-requirements.txt
RESOLVE = --quiet --universal --python-version 3.11 --no-header --no-annotate $(PINS)

clean:
	rm -rf .venv .tofu node_modules cdk.out dist .coverage .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

# `pip install .` into the same folder replaces the link to this tree with a copy, which the tests must not run on.
LINKED := $(wildcard .venv/lib/*/site-packages/*osb_platform*.pth)

$(PYTHON_READY): pyproject.toml requirements.txt $(if $(LINKED),,relink)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=python3.13")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --requirement requirements.txt --editable .
	touch $@

$(NODE_READY): package.json
	npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	touch $@
