# `make demo` and `make test` need only Python 3.11 or later. Choose one with PYTHON=python3.12.
PYTHON ?= python3
BIN := .venv/bin

# Compiling only the modules that are used, as they are first used, spares minutes of installing.
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo fuzz install limits production site soak test

demo: .venv/installed-sklearn
	$(BIN)/python examples/demo.py

install: .venv/installed-dev

# Threads that wait busily would take the processor from the other worker.
test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/reqlang fmt --check examples tests/data/cases
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2

# The manual, with the API's docstrings, in build/site. A broken link is an error.
site: .venv/installed-docs
	$(BIN)/mkdocs build --strict

# The random tests on fresh seeds: make soak MINUTES=10 SEED=1000
soak: .venv/installed-dev
	$(BIN)/python -m tests.soak $(if $(MINUTES),--minutes=$(MINUTES)) $(if $(SEED),--seed=$(SEED)) $(TESTS)

# Each parser in turn, for so many minutes: make fuzz MINUTES=5 HARNESSES=rule_files
HARNESSES ?= $(filter-out __main__ test_seeds,$(basename $(notdir $(wildcard tests/fuzz/*.py))))
fuzz: .venv/installed-fuzz
	for harness in $(HARNESSES); do \
		$(BIN)/python -m tests.fuzz $$harness -max_total_time=$$((60 * $(or $(MINUTES),2))) || exit 1; \
	done

# Both sides of each stated limit, under a cap of 2 GB and 30 seconds each.
limits: .venv/installed-dev
	$(BIN)/pytest tests/limits/both_sides.py tests/limits/rule_files.py

# Threads, forks, memory, Ctrl-C and full disks, at full size.
production: .venv/installed-dev
	REQLANG_FULL=1 $(BIN)/pytest -s tests/production

.venv/installed-sklearn: EXTRAS := sklearn
.venv/installed-docs: EXTRAS := docs
.venv/installed-fuzz: EXTRAS := dev,fuzz
.venv/installed-dev: EXTRAS := dask,database,dev,generate,lsp,serve,sklearn,torch
.venv/installed-dev: .venv/cpu-torch
.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(PIP) --editable ".[$(EXTRAS)]"
	@touch $@

# The tests need only the CPU build. Pip prefers it where one of its indexes has it (PIP_EXTRA_INDEX_URL).
.venv/cpu-torch: | $(BIN)/pip
	$(PIP) torch==2.13.0
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("reqlang needs Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
