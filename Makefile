# Every target sets up its own environment; see BUILD.md.
VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

BIN := $(abspath $(VENV))/bin
READY := $(VENV)/lean-gcs-checkout
IN_VENV := PATH="$(BIN):$$PATH"

.PHONY: demo test lint format bench protos settings-page venv

demo: $(READY)
	$(IN_VENV) gcs run -- python examples/demo.py

test: $(READY)
	$(IN_VENV) python -m pytest $(or $(ARGS),-n 2 --dist loadgroup --durations 15)

lint: $(READY)
	$(IN_VENV) python -m ruff check .
	$(IN_VENV) python -m ruff format --check .
	$(IN_VENV) python -m mypy

format: $(READY)
	$(IN_VENV) python -m ruff check --fix-only .
	$(IN_VENV) python -m ruff format .

bench: $(READY)
	$(IN_VENV) python -m benchmarks $(ARGS)

protos: $(READY)
	$(IN_VENV) python protos/generate.py

settings-page: $(READY)
	$(IN_VENV) python -m gcs.settings.reference > docs/settings.md

venv: $(READY)

# An environment that was set up from another checkout would run that checkout's server.
ifneq ($(shell cat "$(READY)" 2>/dev/null),$(CURDIR))
.PHONY: $(READY)
endif

$(READY): pyproject.toml constraints.txt
	@test -x "$(BIN)/pip" || test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed." >&2; exit 1; }
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable '.[ray,dev]'
	@echo "$(CURDIR)" > "$@"
