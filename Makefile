PYTHON ?= python3
BIN := .venv/bin
conda_forge = [ -d .venv/tools/$(1)/bin ] \
	|| micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/tools/$(1)" -c conda-forge $(1) \
	|| { echo "The checks need $(1). Install it, or install micromamba." >&2; exit 1; }
WITH_NODE := PATH="$(CURDIR)/.venv/tools/nodejs/bin:$$PATH"

.PHONY: demo test bench browser postgres compose node lint format docs versions pins

demo: .venv/installed
	$(BIN)/topology-recovery demo demo-study

test: .venv/installed browser postgres compose
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

# The explorer's tests drive Chromium: one on PATH, else Debian's, else Playwright's own.
browser: .venv/installed
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y chromium; } \
		|| $(BIN)/playwright install chromium

# The deployment's tests start PostgreSQL: one on PATH, else Debian's, else conda-forge's.
postgres: .venv/installed
	@command -v initdb || ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y postgresql; } \
		|| $(call conda_forge,postgresql)

# They validate the Compose file with Docker's plugin, else conda-forge's. Neither needs an engine.
compose: .venv/installed
	@docker compose version 2>/dev/null || $(call conda_forge,docker-compose)

# Only the checks of the explorer's JavaScript need Node: one on PATH, else conda-forge's.
node: .venv/installed
	@command -v npm || $(call conda_forge,nodejs)

# Options, such as real posts to encode, go in ARGS. See benchmarks/bench.py --help.
bench: .venv/installed
	$(BIN)/python benchmarks/bench.py $(ARGS)

lint: .venv/installed node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/check-source
	$(WITH_NODE) node_modules/.bin/biome check --error-on-warnings
	$(WITH_NODE) node_modules/.bin/tsc

format: .venv/installed node_modules/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(WITH_NODE) node_modules/.bin/biome check --write

# Rewrites the reference pages that are generated from the code.
docs: .venv/installed
	$(BIN)/python docs/reference.py

# After a change to a method's code: RESULTS=changed or RESULTS=same, and perhaps ONLY="names".
versions: .venv/installed
	$(BIN)/python tests/method_versions.py $(RESULTS) $(ONLY)

# Records the versions in .venv, as names and versions only.
pins:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude topology-recovery \
		| sed 's/+cpu$$//' > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

node_modules/installed: package.json package-lock.json | node
	$(WITH_NODE) npm ci --include=dev --ignore-scripts --no-audit --no-fund
	touch $@
