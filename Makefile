# Every target builds what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
PIP_OPTIONS ?=
BIN = $(VENV)/bin

.PHONY: demo test test-scripts lint docs

demo: $(VENV)/has-plot
	$(BIN)/python examples/quickstart.py

test: $(VENV)/has-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 -m "not scripts"

test-scripts: $(VENV)/has-test $(VENV)/has-recipes
	$(BIN)/python -m pytest -q -n 2 -m scripts

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/has-docs
	$(BIN)/sphinx-build --fail-on-warning --keep-going --quiet --conf-dir docs . build/site

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[$*]"
	touch $@
