PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test browser lint format docs pins

demo: .venv/installed
	$(BIN)/topology-recovery demo demo-study

test: .venv/installed browser
	$(BIN)/pytest

# The explorer's tests drive Chromium: one on PATH, else Debian's, else Playwright's own.
browser: .venv/installed
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium; } \
		|| $(BIN)/playwright install chromium

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/check-source

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Rewrites the reference pages that are generated from the code.
docs: .venv/installed
	$(BIN)/python docs/reference.py

# Records the versions in .venv, as names and versions only.
pins:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude topology-recovery \
		| sed 's/+cpu$$//' > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
