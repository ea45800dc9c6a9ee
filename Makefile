# Every target sets up its own environment; see BUILD.md.
VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

BIN := $(abspath $(VENV))/bin
READY := $(VENV)/lean-gcs-checkout
IN_VENV := PATH="$(BIN):$$PATH"
INSTALL = "$(BIN)/uv" pip install --quiet --compile-bytecode --python "$(1)/bin/python"

MATRIX := $(abspath $(VENV))/matrix
OLDEST := $(MATRIX)/oldest
NEWEST := $(MATRIX)/newest
KUBERNETES := $(MATRIX)/kubernetes
PROMTOOL ?= $(MATRIX)/prometheus/usr/bin/promtool
ON_EACH_SET := --ignore tests/transport/test_token_reviews.py tests/transport \
	tests/services/test_kv.py tests/services/test_pubsub.py \
	tests/services/test_syncer.py tests/real_ray/one_node/test_actor_names.py
# These run by themselves. On a busy machine an old grpcio keeps larger buffers, and a client that
# falls behind in the middle of its burst is told to call again.
BURST := tests/transport/test_bursts.py::test_a_burst_is_served_whole_and_costs_what_the_docs_say
BUFFERS := tests/transport/test_bursts.py::test_connections_keep_little_of_the_large_requests_that_they_carried

# One patch of each supported release of Ray. The oldest runs on Python 3.10.
ALL_RELEASES := 2.52.1 2.53.0 2.54.1 2.55.1 2.56.1 2.57.1 2.58.2 2.59.0 2.60.1 2.61.0
RELEASES ?= $(ALL_RELEASES)
RELEASE_TESTS := tests/real_ray/releases tests/real_ray/test_autoscalers.py -m 'slow or not slow'

.PHONY: test-matrix test-oldest test-newest test-install test-releases test-schemas compat
.PHONY: test-alerts test-slow matrix-environments
.PHONY: demo test lint format bench protos docs settings-page venv

demo: $(READY)
	$(IN_VENV) gcs run -- python examples/demo.py

test: $(READY)
	$(IN_VENV) python -m pytest $(or $(ARGS),-n 2 --dist loadgroup --durations 15 --deselect $(BURST))
	$(if $(ARGS),,$(IN_VENV) python -m pytest $(BURST))

test-slow: $(READY) $(KUBERNETES)/bin/kube-apiserver
	$(call INSTALL,$(VENV)) --constraint constraints.txt --editable '.[libraries]'
	PATH="$(BIN):$$PATH:$(KUBERNETES)/bin" python -m pytest -m slow $(or $(ARGS),-n 2 --dist loadgroup)

test-matrix: test-oldest test-newest test-install

test-oldest: $(OLDEST)/ready
	"$(OLDEST)/bin/python" protos/generate.py --check
	"$(OLDEST)/bin/python" -m pytest $(or $(ARGS),-n 2 $(ON_EACH_SET) --deselect $(BURST) --deselect $(BUFFERS))
	$(if $(ARGS),,"$(OLDEST)/bin/python" -m pytest $(BURST) $(BUFFERS))

test-newest: $(NEWEST)/ready
	"$(NEWEST)/bin/python" -m pytest $(or $(ARGS),-n 2 $(ON_EACH_SET) --deselect $(BURST))
	$(if $(ARGS),,"$(NEWEST)/bin/python" -m pytest $(BURST))

test-install: $(MATRIX)/wheels/ready
	$(IN_VENV) python -m pytest tests/install $(ARGS)

test-releases: $(RELEASES:%=test-ray-%)

test-ray-%: $(MATRIX)/ray-%/ready $(READY)
	$(IN_VENV) "$(<D)/bin/python" -m pytest $(or $(ARGS),$(RELEASE_TESTS))

test-schemas: $(READY)
	$(IN_VENV) python -m compat --conflicts-only $(ALL_RELEASES)

test-alerts: $(PROMTOOL)
	"$<" check rules deploy/prometheus/alerts.yaml
	"$<" test rules deploy/prometheus/alerts_test.yaml

compat: $(READY)
	$(IN_VENV) python -m compat $(RAY) $(ARGS)

lint: $(READY)
	$(IN_VENV) python -m ruff check .
	$(IN_VENV) python -m ruff format --check .
	$(IN_VENV) python -m mypy

format: $(READY)
	$(IN_VENV) python -m ruff check --fix-only .
	$(IN_VENV) python -m ruff format .

bench: $(READY)
	$(IN_VENV) python -m benchmarks $(ARGS)

protos: $(OLDEST)/ready
	"$(OLDEST)/bin/python" protos/generate.py

docs settings-page: $(READY)
	$(IN_VENV) python -m gcs.settings.reference > docs/settings.md
	$(IN_VENV) python docs/draw_states.py
	$(IN_VENV) python docs/list_metrics.py

venv: $(READY)

matrix-environments: $(OLDEST)/ready $(NEWEST)/ready $(RELEASES:%=$(MATRIX)/ray-%/ready)

# An environment that was set up from another checkout would run that checkout's server.
ifneq ($(shell cat "$(READY)" 2>/dev/null),$(CURDIR))
.PHONY: $(READY)
endif

$(READY): pyproject.toml constraints.txt
	@test -x "$(BIN)/pip" || test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed." >&2; exit 1; }
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt uv
	$(call INSTALL,$(VENV)) --constraint constraints.txt --editable '.[ray,dev]'
	@echo "$(CURDIR)" > "$@"

.PRECIOUS: $(MATRIX)/python-%/bin/python
$(MATRIX)/python-%/bin/python:
	micromamba create --yes --quiet --prefix "$(MATRIX)/python-$*" --channel conda-forge python=$* pip

$(KUBERNETES)/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix "$(KUBERNETES)" --channel conda-forge kubernetes-server etcd

# Unpacked, since installing it would start a service. From Debian 13 on it is a package of its own.
$(MATRIX)/prometheus/usr/bin/promtool:
	mkdir -p "$(MATRIX)/prometheus"
	cd "$(MATRIX)/prometheus" && { apt-get download promtool 2>/dev/null || apt-get download prometheus; } \
		&& dpkg-deb --extract *.deb . && rm *.deb

$(OLDEST)/ready: $(READY) constraints-oldest.txt | $(MATRIX)/python-3.11/bin/python
	"$(BIN)/uv" venv --quiet --clear --python "$|" "$(@D)"
	$(call INSTALL,$(@D)) --constraint constraints-oldest.txt --editable '.[ray,test]' grpcio-tools
	@touch "$@"

$(NEWEST)/ready: $(READY) | $(MATRIX)/python-3.14/bin/python
	"$(BIN)/uv" venv --quiet --clear --python "$|" "$(@D)"
	$(call INSTALL,$(@D)) --constraint constraints.txt --editable '.[ray,test]'
	@touch "$@"

# Only Ray and the tests' tools. lean-gcs stays in its own environment, as a user's does.
.PRECIOUS: $(MATRIX)/ray-%/ready
$(MATRIX)/ray-%/ready: | $(READY) $(MATRIX)/python-3.10/bin/python $(MATRIX)/python-3.11/bin/python
	"$(BIN)/uv" venv --quiet --clear "$(@D)" \
		--python "$(MATRIX)/python-$(if $(filter $*,$(firstword $(ALL_RELEASES))),3.10,3.11)/bin/python"
	$(call INSTALL,$(@D)) 'ray[default]==$*' psutil pytest pytest-timeout pytest-xdist redis
	@touch "$@"

# The tests of installing use no network: lean-gcs goes on Python 3.14, and the user's Ray on 3.11.
$(MATRIX)/wheels/ready: $(READY) | $(MATRIX)/python-3.11/bin/python $(MATRIX)/python-3.14/bin/python
	rm -rf "$(@D)"
	"$(MATRIX)/python-3.14/bin/python" -m pip download --quiet --dest "$(@D)" \
		--constraint constraints.txt . pip pipx setuptools
	"$(MATRIX)/python-3.11/bin/python" -m pip download --quiet --dest "$(@D)" \
		"$$(grep '^ray==' constraints.txt)" 'protobuf<4'
	@touch "$@"
