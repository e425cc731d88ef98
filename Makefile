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

define CHECK_THE_BOOK
	$(1) $(PYTEST) --dist loadfile --nbval --nbval-current-env notebooks
	$(1) $(BIN)/uslab reproduce --profile quick --out $(RUNS)/$(NOW)-$@
	$(BIN)/uslab verify $(RUNS)/$(NOW)-$@
endef
# The plainest code path of this processor, whatever it is: no vector instructions that a library may choose.
EXTENSIONS = $(shell $(BIN)/python -c 'import numpy; print(*numpy.show_config("dicts")["SIMD Extensions"].get("found", ()))')
CORE = $(if $(filter aarch64 arm64,$(shell uname -m)),ARMV8,NEHALEM)
PLAIN = NPY_DISABLE_CPU_FEATURES="$(EXTENSIONS)" OPENBLAS_CORETYPE=$(CORE) NUMBA_CPU_NAME=generic

.PHONY: reproduce test test-portable test-browser verify lint install lab site calibrate bench reference

reproduce: $(INSTALLED)
	$(BIN)/uslab reproduce

test: $(INSTALLED)
	$(PYTEST) --dist worksteal
	$(call CHECK_THE_BOOK,)

test-portable: $(INSTALLED)
	$(call CHECK_THE_BOOK,$(PLAIN))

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
	$(BIN)/uslab lab

site: $(INSTALLED)
	$(if $(RUN),,$(BIN)/uslab reproduce --out $(RUNS)/$(NOW)-full)
	$(BIN)/uslab site $(or $(RUN),$(RUNS)/$(NOW)-full) --out $(RUNS)/$(NOW)-site
	rm -rf site
	mv $(RUNS)/$(NOW)-site site

calibrate: $(INSTALLED)
	$(BIN)/uslab calibrate $(ONLY) $(if $(SCHEDULER),--scheduler $(SCHEDULER))

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(ONLY)
	$(if $(ONLY),,$(BIN)/python benchmarks/blind.py)
	$(if $(ONLY),,$(BIN)/python benchmarks/book.py)
	$(if $(ONLY),,$(BIN)/python benchmarks/lab.py)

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
