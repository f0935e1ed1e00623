PYTHON ?= python3
PORT ?= 19092
BIN := .venv/bin

# Tests start hundreds of processes, and without cached bytecode each compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-long test-deploy bench lint setup programs broker lock

demo: .venv/installed-demo
	$(BIN)/conformal-monitor demo $(ARGS)

check: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m 'not slow and not long and not deploy' $(ARGS)

test:
	$(MAKE) -j 2 lint programs
	$(BIN)/python -m tests.support.kafka --fetch
	$(BIN)/pytest -n 3 --dist worksteal -m 'not long and not deploy' $(ARGS)

test-long: .venv/installed-long-tests programs
	tests/support/programs.sh go node
	$(BIN)/python -m tests.support.kafka --fetch
	$(BIN)/python -m tests.support.registry
	$(BIN)/pytest -n 2 --dist worksteal -m 'long and not deploy' $(ARGS)

test-deploy: setup
	tests/deploy/programs.sh
	tests/support/programs.sh java javac mvn openssl
	PATH="$(CURDIR)/.venv/programs/bin:$$PATH" $(BIN)/pytest -m deploy $(ARGS)

bench: setup
	tests/support/programs.sh java mvn
	$(BIN)/python -m benchmarks $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed-dev

programs:
	tests/support/programs.sh git java mvn openssl prometheus prometheus-alertmanager chromium chromedriver

broker: setup
	tests/support/programs.sh java mvn
	$(BIN)/python -m tests.support.kafka --port $(PORT)

lock:
	rm -rf .venv/lock && $(PYTHON) -m venv .venv/lock
	.venv/lock/bin/pip install --quiet ".[long-tests]"
	.venv/lock/bin/pip freeze --exclude conformal-monitor > requirements.lock
	rm -rf .venv/lock

.venv/installed-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint requirements.lock --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Install Python 3.11 or newer, or name one: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv .venv || { echo "Install Python's venv module (Debian: python3-venv)"; exit 1; }
