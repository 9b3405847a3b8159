PYTHON ?= python3
CORPORA ?= data
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
PEN := $(foreach name,svc2004-task1 svc2004-task2 sigcomp2011-dutch,--corpus $(CORPORA)/$(name).zip)

export TILLSIGN_CORPORA := $(CORPORA)

.PHONY: demo test lint starter bench

demo: .venv/till
	$(BIN)/tillsign-trainer demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The starter trains on every writer. Its figures and thresholds come from the same recipe on folds.
starter: .venv/dev
	$(BIN)/tillsign-trainer evaluate --cross-validate $(PEN) --out runs/starter-folds
	$(BIN)/tillsign-trainer train $(PEN) --validation-share 0 --out runs/starter
	$(BIN)/tillsign-trainer export runs/starter --calibration runs/starter-folds/calibration.json \
		--out edge_agent/model/starter-pen.tillsign

bench: .venv/dev
	$(BIN)/python -m tests.benchmarks.speed
	$(BIN)/python -m tests.benchmarks.agent_load

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/till: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	touch $@ .venv/till
