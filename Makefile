PYTHON ?= python3
CORPORA ?= data
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
pen := svc2004-task1 svc2004-task2 sigcomp2011-dutch
image := cedar sigcomp2011-dutch-scans utsig-part bhsig260-bengali bhsig260-hindi $(pen)
BENCHMARKS := payment speed image_speed document_speed cores cuda fine_tuning agent_load paper_cnn service sharing relay fleet scale cluster
corpora = $(foreach name,$($*),--corpus $(CORPORA)/$(name).zip)

export TILLSIGN_CORPORA := $(CORPORA)

.PHONY: demo test lint lint-page starter-pen starter-image synthetic-pen bench wheelhouse

demo: .venv/till
	$(BIN)/tillsign-trainer demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/dev lint-page
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The page runs as it is written. Node only checks it.
ifeq ($(shell command -v npm)$(CI),)
lint-page:
	@echo "SKIPPED the page's type check and linter: needs Node.js and npm"
else
lint-page: node_modules/.package-lock.json
	npm run --silent lint
endif

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --silent --ignore-scripts

# A starter trains on every writer. Its figures and thresholds come from the same recipe on folds.
starter-pen: folds = tillsign-trainer evaluate --cross-validate $(corpora) --validation-share 0
starter-image: folds = python -m tests.benchmarks.image_accuracy folds
starter-pen starter-image: starter-%: .venv/dev
	$(BIN)/$(folds) --out runs/$@-folds
	$(BIN)/tillsign-trainer train $(corpora) --validation-share 0 --out runs/$@
	$(BIN)/tillsign-trainer export runs/$@ --calibration runs/$@-folds/calibration.json \
		--out edge_agent/release/$@.tillsign

synthetic-pen: .venv/dev
	$(BIN)/python -m tests.benchmarks.synthetic ship

# Rewrites the tables of the performance page. The machine must have nothing else to do.
bench: export BENCH_PAGE := docs/performance.md
bench: .venv/dev .venv-flower/ready
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m tests.benchmarks.$$name; done
	$(BIN)/python -m tests.benchmarks.rounds .venv-flower/bin/python

# Flower needs other versions of our libraries.
.venv-flower/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet flwr==1.42.0
	touch $@

# For the Python and the processor of this machine.
wheelhouse: | $(BIN)/pip
	rm -rf dist/wheelhouse
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist/wheelhouse --requirement deploy/slim.txt .
	cd dist/wheelhouse && ls *.whl >wheels.txt
	cp deploy/install-slim dist/wheelhouse/

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/till: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	touch $@ .venv/till
