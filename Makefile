PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-engines test-agents bench soak

demo: .venv/installed
	$(BIN)/callmend demo

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-engines: .venv/installed-dev
	$(BIN)/pytest tests/real/engines

test-agents: .venv/installed-dev
	$(BIN)/pytest tests/real/agents

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed

soak: .venv/installed-dev
	$(BIN)/python -m benchmarks.soak

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "callmend needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/installed
