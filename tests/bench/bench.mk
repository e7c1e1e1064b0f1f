# `make bench` runs them all; BENCH="spans accuracy" runs some.

BENCH_DIR := $(BUILD)/bench
BENCH_CC = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude -O2 -pthread
BENCH_SOURCES := tests/bench/driver.c tests/bench/shapes.c
BENCH_INPUTS := $(BENCH_SOURCES) $(wildcard tests/bench/*.h) include/spanbpf.h $(BUILD)/libspanbpf.a
BENCH_PROGRAMS := $(addprefix $(BENCH_DIR)/spans_,clock disabled static spaced compact shared baseline uftrace \
		bare_stack bare_count bare_calls bare_timing bare_timing_calls) \
	$(BENCH_DIR)/parent $(BENCH_DIR)/neighbour $(BENCH_DIR)/inside $(BENCH_DIR)/busy_paths $(BENCH_DIR)/curves $(BENCH_DIR)/hard_shapes \
	$(BENCH_DIR)/allocating $(BENCH_DIR)/many_nodes $(BENCH_DIR)/forker $(BENCH_DIR)/gated $(BENCH_DIR)/libmarked_send.so $(addprefix $(BENCH_DIR)/queries_,plain bare hooked padded) \
	$(BUILD)/examples/sqlite_workload $(BUILD)/tests/planted $(BUILD)/tests/past
TRACY := $(abspath $(BENCH_DIR))/tracy

$(BENCH_DIR)/spans_clock: VARIANT := -DUSE_CLOCK
$(BENCH_DIR)/spans_disabled: VARIANT := -DSPANBPF_DISABLE
$(BENCH_DIR)/spans_spaced: VARIANT := -DSPACED
$(BENCH_DIR)/spans_compact: VARIANT := -DSPANBPF_COMPACT
$(BENCH_DIR)/spans_baseline: VARIANT := -DUSE_BASELINE
$(BENCH_DIR)/spans_bare_%: VARIANT = -DBARE=BARE_$(@F:spans_bare_%=%)
$(BENCH_DIR)/spans_uftrace: VARIANT := -DUSE_UFTRACE -pg
$(BENCH_DIR)/spans_%: $(BENCH_INPUTS)
	@mkdir -p $(@D)
	$(BENCH_CC) $(VARIANT) $(BENCH_SOURCES) $(BUILD)/libspanbpf.a -o $@

# The spans are in a shared library, and so is the runtime.
$(BENCH_DIR)/spans_shared: $(BENCH_INPUTS) $(BUILD)/libspanbpf.so
	@mkdir -p $(@D)
	$(BENCH_CC) -shared -fPIC tests/bench/shapes.c -L$(BUILD) -lspanbpf \
		-Wl,-rpath,$(abspath $(BUILD)) -o $(BENCH_DIR)/libshapes.so
	$(BENCH_CC) tests/bench/driver.c $(abspath $(BENCH_DIR))/libshapes.so -o $@

$(BENCH_DIR)/spans_tracy: $(BENCH_INPUTS)
	test -d $(TRACY) || micromamba create -y -q -p $(TRACY) -c conda-forge tracy-profiler-client=0.13.1
	$(CXX) -O2 -DUSE_TRACY -DTRACY_ENABLE -I$(TRACY)/include/tracy -c -x c++ tests/bench/shapes.c -o $@.o
	$(BENCH_CC) tests/bench/driver.c $@.o -L$(TRACY)/lib -lTracyClient -lstdc++ -Wl,-rpath,$(TRACY)/lib -o $@

$(BENCH_DIR)/postgres:
	micromamba create -y -q -p $(abspath $@) -c conda-forge postgresql

$(BENCH_DIR)/libmarked_send.so: tests/bench/marked_send.c $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(BENCH_CC) -shared -fPIC $^ -o $@

$(BENCH_DIR)/sqlite/hooked.o: HOOKS := -finstrument-functions
$(BENCH_DIR)/sqlite/padded.o: HOOKS := -fpatchable-function-entry=7,5
$(addprefix $(BENCH_DIR)/sqlite/,plain.o hooked.o padded.o): $(BUILD)/sources/sqlite3/sqlite3.c
	@mkdir -p $(@D)
	$(CC) -O2 -w $(HOOKS) -c $< -o $@

$(BENCH_DIR)/queries_plain: $(BENCH_DIR)/sqlite/plain.o
$(BENCH_DIR)/queries_bare: $(BENCH_DIR)/sqlite/hooked.o
$(BENCH_DIR)/queries_hooked: $(BENCH_DIR)/sqlite/hooked.o $(BUILD)/libspanbpf.a
$(BENCH_DIR)/queries_padded: $(BENCH_DIR)/sqlite/padded.o $(BUILD)/libspanbpf.a
$(BENCH_DIR)/queries_padded: VARIANT := -u spanbpf_enter
$(BENCH_DIR)/queries_%: tests/bench/queries.c
	$(BENCH_CC) $(VARIANT) $^ -lm -o $@

$(BENCH_DIR)/neighbour: tests/bench/neighbour.c tests/bench/operations.h $(SKELETONS)
	@mkdir -p $(@D)
	$(BENCH_CC) -isystem $(BUILD)/bpf $< -lbpf -o $@

$(BENCH_DIR)/%: tests/bench/%.c $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(BENCH_CC) $^ -lm -o $@

.PHONY: bench bench-programs

bench-programs: $(BENCH_PROGRAMS) build/consumers/gecko examples-large

bench:
	scripts/install-packages build demo bench
	$(MAKE) all bench-programs
	-! command -v micromamba >/dev/null || $(MAKE) $(BENCH_DIR)/spans_tracy $(BENCH_DIR)/postgres
	BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/bench/main.py $(BENCH)
