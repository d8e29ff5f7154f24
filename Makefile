# pymetis has no wheel for a later Python than this one, and would be compiled there.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
PEER ?= .peer/bin/python
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests start hundreds of processes, which share the bytecode that the first one writes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test pytest lint bench gpu

# With no terminal there is no workbench, so the demo trains headless.
run: $(VENV)/.installed
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/gnnbench; else $(BIN)/gnnbench --preset demo; fi

# mypy uses one core, so the tests start beside it.
test: $(VENV)/.installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev $(PEER)
	PEER=$(PEER) $(BIN)/python -m benchmarks.speed $(CASES)

gpu: $(VENV)/.installed-dev
	$(BIN)/python -c 'import torch; torch.ones(1, device="cuda")'
	$(BIN)/pytest tests/gpu --numprocesses 4
	$(BIN)/python -m benchmarks.speed gpu --memory 64 --seconds 0

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time, torch takes a few minutes." >&2
	@$(INSTALL) --editable . >&2
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# PyG's compiled extensions cannot be installed by pip, so the peer has an environment of its own.
.peer/bin/python:
	micromamba create -y -p $(CURDIR)/.peer -c conda-forge python=3.11 'pytorch=*=cpu*' pyg-lib pytorch_geometric pytorch_sparse
