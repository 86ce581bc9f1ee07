# Unit tests, property tests and the simulation, built with the caller's BUILD and CFLAGS.
# UNIT=GLOB runs some of them, by FILE/TEST: UNIT='damping/*', say.

UNIT ?= *
UNIT_PROGRAM = $(BUILD)/tests/unit/unit
UNIT_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tests/unit/*.c)))

.PHONY: run-unit run-simulation mutants

run-unit: $(UNIT_PROGRAM) replay-fuzz
	$(EMULATOR) $(UNIT_PROGRAM) '$(UNIT)'

# A schedule takes ten times as long under the sanitizers, so the long run is for a plain build.
SEEDS ?= 100000
run-simulation: $(UNIT_PROGRAM)
	SEEDS=$(SEEDS) $(UNIT_PROGRAM) 'simulation/*'

mutants: ## Plant bugs in the decision logic, and show that the tests catch each
	@tests/install-deps build unit
	@tests/unit/mutants

$(UNIT_PROGRAM): $(UNIT_OBJECTS) $(PARTS)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(ALL_LDLIBS) $(shell $(PKG_CONFIG) --libs cmocka)

-include $(UNIT_OBJECTS:.o=.d)
