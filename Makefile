# Needs only make and the Python that .python-version names. Each target sets up .venv first.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint bench

# make demo ARGS="--accesses export.ndjson"
demo: .venv/.with-sandbox
	$(BIN)/docportrait demo $(ARGS)

test: .venv/.with-dev
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=path/to/data
bench: .venv/.with-bench
	$(BIN)/python -m benchmarks.speed $(DATA); missed=$$?; $(BIN)/python -m benchmarks.scale $(DATA) && exit $$missed

.venv/.with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing docportrait[$*] into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
		echo "docportrait needs Python 3.14. Name it, as in: make $(MAKECMDGOALS) PYTHON=/path/to/python3.14" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
		echo "$(PYTHON) cannot make a virtual environment. On Debian or Ubuntu: sudo apt install python3.14-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv
