PYTHON ?= python3
BIN := .venv/bin
STAMP := .venv/.installed
# The tests start dozens of Python processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup test lint pytest

run: $(STAMP)
	$(BIN)/swingwatch $(ARGS)

setup: $(STAMP)

test: $(STAMP)
	$(MAKE) --jobs=2 --keep-going lint pytest

lint: $(STAMP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

pytest: $(STAMP)
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder --durations=10

$(STAMP): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install $(PIP_ARGS) --editable '.[cluster,test]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
