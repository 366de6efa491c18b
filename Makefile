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
# The released commit, from which tests/released upgrades.
RELEASED := 5667df3

.PHONY: run demo test proof test-lowest lint schema install constraints agents

run: install
	$(BIN)/moorage serve

demo: install
	$(WRAP) $(BIN)/python -m moorage.ops.scripted.tour

test: install agents
	$(WRAP) $(BIN)/pytest -n 3 --dist worksteal $(ARGS)

# The same with what CI has no time for, and then the long proofs. It takes about 4 hours.
proof:
	$(MAKE) test ARGS="--thorough --seeds 0:300 $(ARGS)"
	$(WRAP) $(BIN)/python -m tests.simulation 0:100000
	$(WRAP) $(BIN)/python -m tests.proof.kills
	$(WRAP) $(BIN)/python -m tests.proof.soak

# The same tests, on the oldest versions that pyproject.toml allows. One is left out, since it
# compares the schema as text, and an older msgspec lists a union's members in another order.
test-lowest: agents
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/lowest
	$(UV) pip install --quiet --python .tools/lowest --resolution lowest-direct -r pyproject.toml --all-extras
	$(UV) pip freeze --quiet --python .tools/lowest > .tools/lowest/versions.txt
	$(UV) pip install --quiet --python .tools/lowest -c .tools/lowest/versions.txt --group test -e .
	$(WRAP) .tools/lowest/bin/pytest -n 3 --dist worksteal \
		--deselect tests/e2e/test_wire.py::test_real_traffic_fits_the_published_schema $(ARGS)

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

# Named on stdin, the project is built again only when its cache-keys have changed.
install: .venv/dependencies | $(UV)
	@echo "-e ." | $(UV) pip install --quiet --python .venv --no-deps -r -

# Run it after a change of dependencies. Versions stay where they can, unless ARGS=--upgrade.
constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make constraints" --all-extras --group dev pyproject.toml \
		-o constraints.txt $(ARGS)

agents: .tools/released-$(RELEASED)
agents: .tools/claude-$(CLAUDE_SDK) $(if $(shell command -v npm),$(NPM_AGENTS) .tools/console/package.json)

.tools/claude-$(CLAUDE_SDK): | install
	$(UV) pip install --quiet --no-deps --target .tools/claude claude-agent-sdk==$(CLAUDE_SDK)
	@touch $@

# A shallow clone or a tarball lacks the commit. Outside CI, the tests that need it are then skipped.
.tools/released-$(RELEASED): | $(UV)
	@if git cat-file -e $(RELEASED)^{commit} 2>/dev/null; then \
		$(UV) venv --quiet --clear --python $(PYTHON) .tools/released && \
		git archive --prefix=source/ $(RELEASED) | tar -x -C .tools/released && \
		$(UV) pip install --quiet --python .tools/released .tools/released/source && \
		mv .tools/released/source/docs .tools/released && rm -r .tools/released/source && touch $@; \
	else echo "The released commit $(RELEASED) is not in this copy's git history."; fi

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

.venv/dependencies: pyproject.toml constraints.txt | $(UV)
	@test -x $(BIN)/python || $(UV) venv --quiet --clear --python $(PYTHON) .venv
	@$(UV) pip install --quiet --python .venv --exact -c constraints.txt -r pyproject.toml --all-extras --group dev
	@touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15
