PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
RUNS := results/runs
NOW := $(shell date +%Y%m%d-%H%M%S)

# nbval runs each notebook from its own folder, where a relative path would point elsewhere.
ifdef USLAB_DATA
override USLAB_DATA := $(if $(filter /%,$(firstword $(USLAB_DATA))),,$(CURDIR)/)$(USLAB_DATA)
export USLAB_DATA
endif
# Tests run side by side, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

.PHONY: reproduce test test-browser verify lint install lab bench reference

reproduce: $(INSTALLED)
	$(BIN)/uslab reproduce

test: $(INSTALLED)
	$(PYTEST) --dist worksteal
	$(PYTEST) --dist loadfile --nbval --nbval-current-env notebooks
	$(BIN)/uslab reproduce --profile quick --out $(RUNS)/$(NOW)-test
	$(BIN)/uslab verify $(RUNS)/$(NOW)-test

test-browser: $(INSTALLED)
	$(PYTEST) --dist worksteal tests/browser

verify: $(INSTALLED)
	$(BIN)/uslab reproduce --out $(RUNS)/$(NOW)-full
	$(BIN)/uslab verify $(RUNS)/$(NOW)-full

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(ONLY)
	$(if $(ONLY),,$(BIN)/python benchmarks/book.py)

# The quick run goes last, because the notebooks quote the others beside their own results.
reference: $(INSTALLED)
	for seed in 3 2 1; do $(BIN)/uslab reproduce $(ONLY) --update-reference -p seed $$seed || exit; done
	$(BIN)/uslab reproduce $(ONLY) --update-reference
	$(BIN)/uslab reproduce $(ONLY) --update-reference --profile quick

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "uslab needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[io,test,bench]'
	touch $@
