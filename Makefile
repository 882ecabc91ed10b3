PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs pins

demo: .venv/installed
	$(BIN)/topology-recovery demo demo-study

test: .venv/installed
	$(BIN)/pytest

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
