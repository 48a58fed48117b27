BIN := .venv/bin
# Node 22 comes from tests/node_modules.
WITH_TOOLS := PATH="$(CURDIR)/$(BIN):$(CURDIR)/tests/node_modules/.bin:$$PATH"
SCRIPTS := $(wildcard bin/*) .ci/run tests/setup.sh $(wildcard tests/vm/*.sh tests/bin/*.bats tests/bin/*.bash)
BENCHMARKS ?= $(patsubst tests/bench/bench_%.py,%,$(wildcard tests/bench/bench_*.py))
# `make floors` and `make newest` each build an environment in ENVIRONMENTS with the interpreter PYTHON, and run TESTS.
ENVIRONMENTS ?= .venv/environments
TESTS ?= tests
NEWEST_PYTHON = $(shell bash -c 'compgen -c python3.' | grep -xE 'python3\.[0-9]+' | sort -V | tail -1)
PYTEST := pytest -q -n 3 --dist loadfile
# The tests start `nervous` thousands of times, and would otherwise compile it each time.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help demo quick test floors newest lint bench soak hosts vm site docs python tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-6s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: python ## Watch a stalled reply be recovered, and an expired key be paged about, in under a minute
	@$(BIN)/python -m tests.demo.demo

quick: python ## Run all but the slow tests
	$(WITH_TOOLS) $(PYTEST) -m "not slow"

test: tools ## Run every test
	$(WITH_TOOLS) $(PYTEST)
	$(WITH_TOOLS) tests/node_modules/bats/bin/bats tests/bin

floors: tools ## Run the tests on the lowest versions that pyproject.toml allows; fewer with TESTS='-m "not slow"'
	$(BIN)/uv venv --quiet --clear --python $(or $(PYTHON),$(BIN)/python) $(ENVIRONMENTS)/$@
	$(BIN)/uv pip compile --quiet --python $(ENVIRONMENTS)/$@ --resolution lowest-direct --all-extras pyproject.toml \
		--output-file $(ENVIRONMENTS)/$@/versions.txt
	$(call install_and_test,--constraints $(ENVIRONMENTS)/$@/versions.txt)

newest: tools ## Run the tests on the newest Python on PATH, or on PYTHON=PATH, with the newest of everything
	$(BIN)/uv venv --quiet --clear --python $(or $(PYTHON),$(NEWEST_PYTHON)) $(ENVIRONMENTS)/$@
	$(call install_and_test,--upgrade)

define install_and_test
$(BIN)/uv pip install --quiet --python $(ENVIRONMENTS)/$@ --editable . --group dev $(1)
PATH="$(abspath $(ENVIRONMENTS))/$@/bin:$(CURDIR)/tests/node_modules/.bin:$$PATH" $(PYTEST) $(TESTS)
endef

lint: python ## Check style, types, complexity, the bash and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	! $(BIN)/radon cc --min D --show-complexity lib pod_server | grep .  # no function's complexity is over 20
	$(BIN)/shellcheck $(SCRIPTS)
	$(BIN)/lint-imports

bench: tools ## Run the benchmarks, each beside its peer; or some, with BENCHMARKS="cycle snapshot"
	@missed=; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(WITH_TOOLS) python -m tests.bench.bench_$$name || missed="$$missed $$name"; \
	done; test -z "$$missed" || { echo "Missed a target:$$missed"; exit 1; }

soak: python ## Run 20 armed daemons through hangs, slow calls, crashes, outages and restarts by hand, for 30 minutes
	$(BIN)/python -m tests.bench.soak

hosts: tools ## Run three supervisors under a real Prometheus and Alertmanager
	$(WITH_TOOLS) python -m tests.operate.metrics.hosts

vm: ## The tutorial, a crash and a reboot, in a virtual machine with Yama and systemd; needs root, and is slow
	tests/vm/run.sh

site: python ## Build the site of your own home
	$(BIN)/nervous site

docs: python ## Write the references of commands and pod tools again from the code
	$(BIN)/python -m tests.docs.reference
	$(BIN)/python -m pod_server.reference > docs/pod-tools.md

python:
	@tests/setup.sh python

tools:
	@tests/setup.sh
