# Each target does its own set-up. The machine needs Python 3.11 or later, Node 20 or later, and make.

PYTHON ?= python3
FIRST_SEED ?= 0
HISTORIES ?= 100000
BIN := .venv/bin
PYTHON_READY := .venv/.installed
NODE_READY := node_modules/.installed
# Compiling all of aws-cdk-lib takes a minute, so pip compiles nothing and Python keeps what it compiles as it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dev install test lint journeys upgrade scenarios commands pages stacks offerings histories test-slow simulate bench pins clean relink

demo: $(PYTHON_READY)
	$(BIN)/osb demo

dev: $(PYTHON_READY)
	$(BIN)/osb dev --sample-broker

install: $(PYTHON_READY) $(NODE_READY)

# The parts run side by side. The journeys take longest and mostly wait, so the other parts give way to them.
test: install
	$(MAKE) --jobs --no-print-directory journeys upgrade scenarios commands pages stacks offerings histories lint
NICE := nice -n 15
# For the two parts with the most computing, which would otherwise finish last while a core is idle.
LESS_NICE := nice -n 12
PYTEST := $(BIN)/pytest --quiet

# The journeys share one emulator. The upgrade needs its own, which an earlier release deploys.
UPGRADE := tests/deployed/test_earlier_release.py
journeys: install
	$(PYTEST) tests/deployed --ignore $(UPGRADE)

upgrade: install
	$(NICE) $(PYTEST) $(UPGRADE)

# The scenarios in tests/core must reach every branch of the lifecycle, with no help from tests that draw random input.
RANDOM_INPUT := tests/core/test_properties.py
scenarios: install
	$(LESS_NICE) $(BIN)/python -m slipcover --branch --source functions/osb_platform/lifecycle --skip-covered --fail-under 100 \
		-m pytest --quiet tests/core --ignore $(RANDOM_INPUT)

commands: install
	$(LESS_NICE) $(PYTEST) tests/cli

pages: install
	$(NICE) $(PYTEST) tests/console

stacks: install
	$(NICE) $(PYTEST) tests/infra

offerings: install
	$(NICE) $(PYTEST) tests/aws_broker tests/postgres

histories: install
	$(NICE) $(PYTEST) tests/simulation $(RANDOM_INPUT)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(NICE) $(BIN)/mypy
	$(BIN)/lint-imports

# OpenTofu and its AWS provider come from conda-forge, where micromamba is at hand.
OSB_TEST_TOFU ?= $(if $(shell command -v micromamba),$(CURDIR)/.tofu)

# So do an arm64 Python and QEMU, which runs single programs of another processor on Linux only.
OSB_TEST_ARM64 ?= $(if $(shell test "$$(uname -sm)" = "Linux x86_64" && command -v micromamba),$(CURDIR)/.arm64)

# And the oldest and the newest PostgreSQL that the AWS broker supports.
OSB_TEST_POSTGRES ?= $(if $(shell command -v micromamba),$(CURDIR)/.postgres)

test-slow: install $(OSB_TEST_TOFU) $(OSB_TEST_ARM64) $(OSB_TEST_POSTGRES)
	OSB_TEST_TOFU=$(OSB_TEST_TOFU) OSB_TEST_ARM64=$(OSB_TEST_ARM64) OSB_TEST_POSTGRES=$(OSB_TEST_POSTGRES) \
		$(BIN)/pytest -m slow

$(CURDIR)/.postgres:
	micromamba create --yes --quiet --prefix $@/15 --channel conda-forge postgresql=15 \
	&& micromamba create --yes --quiet --prefix $@/18 --channel conda-forge postgresql=18 \
	|| { rm -rf $@; false; }

$(CURDIR)/.tofu:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge opentofu terraform-provider-aws

# glibc 2.34 is that of Lambda's Amazon Linux 2023. A folder that is half made is removed.
$(CURDIR)/.arm64: | $(PYTHON_READY)
	micromamba create --yes --quiet --prefix $@/qemu --channel conda-forge qemu-execve-aarch64 \
	&& CONDA_OVERRIDE_GLIBC=2.34 micromamba create --yes --quiet --prefix $@/python --channel conda-forge \
		--platform linux-aarch64 python=3.13 sysroot_linux-aarch64=2.34 \
	&& $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-user --target $@/client \
		--only-binary=:all: --python-version=3.13 --platform=manylinux2014_aarch64 awslambdaric==4.2.3 \
	|| { rm -rf $@; false; }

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
	rm -rf .venv .tofu .arm64 .postgres node_modules cdk.out dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

# `pip install .` into the same folder replaces the link to this tree with a copy, which the tests must not run on.
LINKED := $(wildcard .venv/lib/*/site-packages/*osb_platform*.pth)

# The pinned pip is installed first, because it reads the index much faster than the one that comes with Python.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --no-deps
$(PYTHON_READY): pyproject.toml requirements.txt $(if $(LINKED),,relink)
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=python3.13")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP_INSTALL) --constraint requirements.txt pip
	$(PIP_INSTALL) --requirement requirements.txt --editable .
	touch $@

$(NODE_READY): package.json
	npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	touch $@
