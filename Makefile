PYTHON ?= python3
PORT ?= 19092
BIN := .venv/bin

.PHONY: demo check test test-deploy bench lint setup broker lock

demo: .venv/installed-demo
	$(BIN)/conformal-monitor demo $(ARGS)

check: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m 'not slow and not deploy' $(ARGS)

test: lint
	tests/support/programs.sh java mvn openssl prometheus prometheus-alertmanager chromium chromedriver go node
	$(BIN)/python -m tests.support.kafka --fetch
	$(BIN)/python -m tests.support.registry
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-deploy: setup
	tests/deploy/programs.sh
	tests/support/programs.sh java javac mvn openssl
	PATH="$(CURDIR)/.venv/programs/bin:$$PATH" $(BIN)/pytest -m deploy tests/deploy

bench: setup
	tests/support/programs.sh java mvn
	$(BIN)/python -m benchmarks $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed-dev

broker: setup
	tests/support/programs.sh java mvn
	$(BIN)/python -m tests.support.kafka --port $(PORT)

lock:
	rm -rf .venv/lock && $(PYTHON) -m venv .venv/lock
	.venv/lock/bin/pip install --quiet ".[dev]"
	.venv/lock/bin/pip freeze --exclude conformal-monitor > requirements.lock
	rm -rf .venv/lock

.venv/installed-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Install Python 3.11 or newer, or name one: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv .venv || { echo "Install Python's venv module (Debian: python3-venv)"; exit 1; }
