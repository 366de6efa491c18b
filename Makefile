# Each target sets up what it needs, and leaves the program at .venv/bin/moorage.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
JS := .tools/console/node_modules
# A command to run the tests and the tour under, such as one that cuts them off from the network.
WRAP ?=

# The other agents that the tests drive. Moorage itself ships none of them.
CLAUDE_SDK := 0.2.205
OPENCODE := 1.19.5
# ACP agents, each as NAME@VERSION, and the package of each name.
ACP_AGENTS := gemini@0.72.0 qwen@0.24.4 claude-acp@0.101.0 codex-acp@2.13.0
PACKAGE.gemini := @google/gemini-cli
PACKAGE.qwen := @qwen-code/qwen-code
PACKAGE.claude-acp := @agentclientprotocol/claude-agent-acp
PACKAGE.codex-acp := @agentclientprotocol/codex-acp
NPM_AGENTS := .tools/opencode-$(OPENCODE) $(ACP_AGENTS:%=.tools/acp/%)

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

agents: .tools/claude-$(CLAUDE_SDK) $(if $(shell command -v npm),$(NPM_AGENTS) .tools/console/package.json)

.tools/claude-$(CLAUDE_SDK): | install
	$(UV) pip install --quiet --no-deps --target .tools/claude claude-agent-sdk==$(CLAUDE_SDK)
	@touch $@

.tools/opencode-$(OPENCODE):
	npm install --silent --no-audit --no-fund --no-package-lock --no-save --prefix .tools/opencode \
		opencode-ai@$(OPENCODE)
	@touch $@

.tools/acp/%: NAME = $(firstword $(subst @, ,$*))
.tools/acp/%:
	npm install --silent --no-audit --no-fund --no-package-lock --no-save --prefix .tools/acp/$(NAME) \
		$(PACKAGE.$(NAME))@$(lastword $(subst @, ,$*))
	@touch $@

.tools/console/package.json: tests/console/package.json
	mkdir -p $(@D) && cp $< $@
	npm install --silent --no-audit --no-fund --no-package-lock --prefix $(@D) || { rm $@; exit 1; }

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
