PYTHON ?= python3
BIN := .venv/bin

# Without cached bytecode, every command that a test or benchmark starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: try check test lint bench soak rehearse picture reference

try: .venv/installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh scripts/try.sh

# Each commit gets the next sixth of the tests.
check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	PYTHONPATH=$(CURDIR)/.ci $(MAKE) test ARGS="-q -p part --one-in=6 --share=$$(git rev-list --count HEAD) $(ARGS)"

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(if $(SLOW),,-m "not slow") $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict --platform darwin
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m bench $(ARGS)

soak: .venv/installed-dev
	SOAK=1 $(BIN)/pytest -n auto --dist worksteal tests/faults $(ARGS)

rehearse: .venv/installed-dev
	TEST_GIT_DIRECTORY=$(CURDIR)/.tools/newest-git PYTHONPATH=$(CURDIR)/.ci:$(CURDIR)/.ci/rehearsal bash .ci/rehearsal/run \
		$(BIN)/pytest -p part -n auto --dist worksteal tests/pool tests/tasks tests/background tests/guard tests/vcs/git tests/process $(ARGS)

picture: .venv/installed
	$(BIN)/python scripts/picture.py

reference: .venv/installed
	$(BIN)/python scripts/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip uninstall --quiet --yes setuptools 2>/dev/null # its .pth file slows every start of Python

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable '.[dev]'
	touch $@
