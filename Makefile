PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PORT ?= 8000
# Tests often wait for other processes, so three keep two cores busy.
WORKERS ?= 3
SYNAPSE = 1.163.2
WITNESS = aics-witness==0.1.0 aics-tlog==0.2.1
WITNESS_PYTHON ?= python3.12

.PHONY: demo test lint bench faults synapse witness

demo: $(VENV)/.installed
	@exec $(BIN)/modledger up --demo --port $(PORT)

test: $(VENV)/.installed-test
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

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

# An outside witness for the tests of the public log. It needs Python 3.12 or later.
witness:
	$(WITNESS_PYTHON) -m venv .witness
	.witness/bin/pip install --quiet --constraint constraints.txt $(WITNESS)

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	@touch $@
