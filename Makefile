PYTHON ?= python3
BIN := .venv/bin
# More than two cores' worth, since the tests mostly wait. With 0 they run in pytest's own process.
WORKERS ?= 4

.PHONY: demo test lint testbed stubs bench campaign manifests cluster-up cluster-down

demo: .venv/installed
	$(BIN)/npukube demo

test: lint testbed
	$(BIN)/pytest --numprocesses=$(WORKERS) $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python proto/generate.py --check

testbed: .venv/installed-dev
	$(BIN)/python -m tests.testbed

stubs: .venv/installed-dev
	$(BIN)/python proto/generate.py

bench: testbed
	$(BIN)/python -m tests.bench $(BENCH_ARGS)

campaign: testbed
	$(BIN)/python -m tests.campaign $(CAMPAIGN_ARGS)

manifests: testbed
	$(BIN)/python -m tests.testbed.manifests

cluster-up: testbed
	@$(BIN)/python -m tests.testbed.lasting up

cluster-down: .venv/installed-dev
	@$(BIN)/python -m tests.testbed.lasting down

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed

# Debian ships Python without ensurepip. A pip outside the environment can stand in for it.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "npukube needs Python 3.11 or later. Name one with: make PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv --without-pip .venv
	@$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 || \
	  $(PYTHON) -m pip --python $(BIN)/python install --quiet pip || \
	  { echo "$(PYTHON) has neither ensurepip nor pip. On Debian or Ubuntu: apt-get install python3-venv" >&2; exit 1; }
