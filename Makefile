PYTHON ?= python3
BIN := .venv/bin
STAMP := .venv/.installed

.PHONY: run setup test

run: $(STAMP)
	$(BIN)/swingwatch $(ARGS)

setup: $(STAMP)

test: $(STAMP)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest

$(STAMP): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[cluster,test]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
