# Each target sets up what it needs, and leaves the program at .venv/bin/moorage.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
# A command to run the tests and the tour under, such as one that cuts them off from the network.
WRAP ?=

.PHONY: run demo test lint schema install

run: install
	$(BIN)/moorage serve

demo: install
	$(WRAP) $(BIN)/python -m moorage.ops.scripted.tour

test: install
	$(WRAP) $(BIN)/pytest -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

schema: install
	$(BIN)/python -m moorage.ops.protocol > docs/protocol.schema.json

install: | $(UV)
	@$(UV) sync --quiet --python $(PYTHON)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
