# Tests and checks. The top Makefile includes this. Each public target installs what it needs.

PYTEST = env -u MAKEFLAGS tests/in-netns /usr/bin/python3 -B -m pytest -q
CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/driverlabel
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
PARALLEL = $(MAKE) --no-print-directory -j$(shell nproc)

# Everything but main(), for programs that test the parts.
PARTS = $(filter-out %/agent/main.o,$(OBJECTS))

INSTRUMENTED = suite-e2e suite-faults suite-kernel
SUITES = suite-plain $(INSTRUMENTED)

.PHONY: demo quick test coverage lint $(SUITES)

demo: ## Load and unload a real module, and watch its label on a real Node
	@tests/install-deps build lab
	@$(PARALLEL) --silent all
	@DRIVERLABEL_BINARY=$(BUILD)/driverlabel tests/demo

quick: ## Run the unit and end-to-end tests, with no virtual machine, in about two minutes
	@tests/install-deps build unit api
	@$(PARALLEL) --silent BUILD=$(BUILD)/quick CFLAGS=-O0 all
	@$(MAKE) --no-print-directory --silent --output-sync -j2 BUILD=$(BUILD)/quick CFLAGS=-O0 \
		UNDER_TEST=$(BUILD)/quick suite-e2e run-unit

test: ## Run every test: unit, real API server, real kernel, real node
	@tests/install-deps build unit node package image registry
	@$(PARALLEL) --silent all run-simulation
	@$(PARALLEL) --silent BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' all run-unit
	@$(call suites,$(SUITES),$(BUILD)/sanitize)

coverage: ## Run the tests that can count lines, and write build/coverage/index.html
	@tests/install-deps build unit node coverage
	@rm -rf $(BUILD)/coverage
	@$(PARALLEL) --silent BUILD=$(BUILD)/coverage CFLAGS='-O0 -g --coverage' all run-unit
	@$(call suites,$(INSTRUMENTED),$(BUILD)/coverage)
	gcovr --filter agent/ --filter probes/ --fail-under-line 90 --print-summary \
		--html-details $(BUILD)/coverage/index.html $(BUILD)/coverage

# The suites mostly wait, so they run side by side, each with its own network and API server.
suites = $(MAKE) --no-print-directory --keep-going --output-sync -j$(words $(1)) \
	UNDER_TEST=$(2) $(1)

$(INSTRUMENTED): suite-%:
	DRIVERLABEL_BINARY=$(UNDER_TEST)/driverlabel $(PYTEST) tests/$*

suite-plain:
	DRIVERLABEL_BINARY=$(BUILD)/driverlabel $(PYTEST) tests/shipping tests/selftest

include tests/lint/lint.mk
-include tests/unit/unit.mk tests/fuzz/fuzz.mk tests/bench/bench.mk tests/portability/portability.mk
