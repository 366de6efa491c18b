# Each target sets up what it needs, and leaves the program at .venv/bin/moorage.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
JS := .tools/console/node_modules
# A command to run the tests and the tour under, such as one that cuts them off from the network.
WRAP ?=

# The other agents that the tests drive. Moorage itself ships neither.
CLAUDE_SDK := 0.2.205
OPENCODE := 1.19.5

.PHONY: run demo test lint schema install agents

run: install
	$(BIN)/moorage serve

demo: install
	$(WRAP) $(BIN)/python -m moorage.ops.scripted.tour

test: install agents
	$(WRAP) $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: install .tools/console/package.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports --no-logo
	$(JS)/.bin/biome ci --error-on-warnings
	NODE_PATH=$(JS) node tests/console/protocol-types.cjs > .tools/console/protocol.d.ts
	$(JS)/.bin/tsc -p tests/console

schema: install
	$(BIN)/python -m moorage.ops.protocol > docs/protocol.schema.json

install: | $(UV)
	@$(UV) sync --quiet --python $(PYTHON)

agents: .tools/claude-$(CLAUDE_SDK) $(if $(shell command -v npm),.tools/opencode-$(OPENCODE) .tools/console/package.json)

.tools/claude-$(CLAUDE_SDK): | install
	$(UV) pip install --quiet --no-deps --target .tools/claude claude-agent-sdk==$(CLAUDE_SDK)
	@touch $@

.tools/opencode-$(OPENCODE):
	npm install --silent --no-audit --no-fund --no-package-lock --no-save --prefix .tools/opencode \
		opencode-ai@$(OPENCODE)
	@touch $@

.tools/console/package.json: tests/console/package.json
	mkdir -p $(@D) && cp $< $@
	npm install --silent --no-audit --no-fund --no-package-lock --prefix $(@D) || { rm $@; exit 1; }

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
