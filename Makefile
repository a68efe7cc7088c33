PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test lint setup prolog

demo: setup
	$(BIN)/rrl train blocks/on --out results/on.pl
	$(BIN)/rrl run blocks/on results/on.pl examples/blocks/hundred.pl

# The default learner's tests get new processes, because they can be far slower after the others.
test: lint
	$(PYTEST) tests/relational
	$(PYTEST) --ignore tests/relational

lint: prolog $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: prolog $(VENV)/installed

prolog: $(BIN)/pip
	@sh scripts/setup.sh prolog "$(VENV)"

$(BIN)/pip:
	@sh scripts/setup.sh venv "$(VENV)" "$(PYTHON)"

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing rrl and its Python dependencies into $(VENV)"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing rrl, its Python dependencies and the test tools into $(VENV)"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/installed
