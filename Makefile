PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PORT ?= 8000
SYNAPSE = 1.163.2

.PHONY: demo test lint bench faults synapse

demo: $(VENV)/.installed
	@exec $(BIN)/modledger up --demo --port $(PORT)

test: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

faults: $(VENV)/.installed-test
	$(BIN)/python -m tests.faults $(ARGS)

# The homeserver that the Matrix connector's tests run against. Its dependencies stay apart from ours.
synapse:
	$(PYTHON) -m venv .synapse
	.synapse/bin/pip install --quiet matrix-synapse==$(SYNAPSE)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
