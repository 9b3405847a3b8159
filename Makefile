PYTHON ?= python3
CORPORA ?= data
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
pen := svc2004-task1 svc2004-task2 sigcomp2011-dutch
image := cedar bhsig260-bengali bhsig260-hindi $(pen)
corpora = $(foreach name,$($*),--corpus $(CORPORA)/$(name).zip)

export TILLSIGN_CORPORA := $(CORPORA)

.PHONY: demo test lint starter-pen starter-image bench wheelhouse

demo: .venv/till
	$(BIN)/tillsign-trainer demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A starter trains on every writer. Its figures and thresholds come from the same recipe on folds.
starter-pen starter-image: starter-%: .venv/dev
	$(BIN)/tillsign-trainer evaluate --cross-validate $(corpora) --out runs/$@-folds
	$(BIN)/tillsign-trainer train $(corpora) --validation-share 0 --out runs/$@
	$(BIN)/tillsign-trainer export runs/$@ --calibration runs/$@-folds/calibration.json \
		--out edge_agent/model/$@.tillsign

bench: .venv/dev
	$(BIN)/python -m tests.benchmarks.speed
	$(BIN)/python -m tests.benchmarks.image_speed
	$(BIN)/python -m tests.benchmarks.agent_load
	$(BIN)/python -m tests.benchmarks.service
	$(BIN)/python -m tests.benchmarks.pictures

# For the Python and the processor of this machine.
wheelhouse: | $(BIN)/pip
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist/wheelhouse --requirement deploy/slim.txt .
	cp deploy/install-slim dist/wheelhouse/

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/till: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	touch $@ .venv/till
