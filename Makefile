PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lowest test test-slow test-all test-service lint schemas bench soak replay

demo: .venv/installed
	$(BIN)/resolverd demo

lowest:
	PYTHON=$(PYTHON) .ci/lowest

test: .venv/installed-dev
	$(BIN)/pytest -n 4 -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 4 -m slow

test-all: test test-slow

# Boots a real systemd in qemu. It takes the names of scenarios: make test-service ARGS='install timer'
test-service: .venv/installed-dev
	$(BIN)/python -m service_test $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: .venv/installed
	for name in config playbook report; do $(BIN)/resolverd schema $$name >schemas/$$name.schema.json; done

# Both take the names of parts: make bench ARGS='latency startup'
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m soak $(ARGS)

# make replay ARGS='CLONES_FOLDER --jobs 2', or ARGS=--fakes
replay: .venv/installed-dev
	$(BIN)/python -m replay $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("resolverd needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
