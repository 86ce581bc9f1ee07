.PHONY: bench bench-programs

bench: ## Measure speed and footprint beside a minimal program; BENCH=NAME picks a part
	@tests/install-deps build image bench
	@$(PARALLEL) --silent bench-programs
	@DRIVERLABEL_BINARY=$(BUILD)/driverlabel tests/in-netns unshare --mount \
		/usr/bin/python3 -B tests/bench/run.py $(BENCH)

BENCH_PROGRAMS = $(addprefix $(BUILD)/,floor loader unloader)
bench-programs: all $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BUILD)/%: tests/bench/%.c $(BUILD)/flags
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $< $(ALL_LDLIBS)
