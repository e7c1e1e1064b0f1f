# The tests. scripts/test installs what they need and runs `make check`.

PYTHON ?= /usr/bin/python3
PYTEST = BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -c tests/pytest.ini
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: check test test-unit test-cli test-e2e test-sanitized test-old-x86 test-aarch64 test-compilers test-programs \
	test-builds e2e-inputs

# These end-to-end tests mostly wait, so the agent's run beside the rest, and lint takes the CPU time
# that they leave. The others measure short times, and have the machine to themselves.
E2E_PATIENT := $(addprefix tests/e2e/,commands functions inside probes)
E2E_TIMED := $(addprefix --ignore=,$(E2E_PATIENT) tests/e2e/agent tests/e2e/builds) tests/e2e
# These link the programs anew, so no other test may be using them.
E2E_INSTALL := tests/e2e/commands/test_install.py
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo) env

# The sanitized build stands for the plain one in test-cli, and the plain one is gcc's for lint.
check:
	$(MAKE) --output-sync WERROR=1 lint-format test-unit test-old-x86 e2e-inputs build/compilers/bin/clang
	MAKEFLAGS= chrt --idle 0 $(MAKE) -s -j$$(nproc) --output-sync BUILD=$(BUILD) TIDY_STATES=20000 \
		GCC_BUILD=$(BUILD) test-fuzz test-aarch64 lint & lint=$$!; \
		status=0; $(MAKE) --output-sync WERROR=1 test-sanitized test-compilers || status=1; \
		$(AS_ROOT) $(PYTEST) tests/e2e/agent & agent=$$!; \
		$(AS_ROOT) $(PYTEST) --ignore=$(E2E_INSTALL) $(E2E_PATIENT) || status=1; \
		wait $$agent || status=1; wait $$lint && exit $$status
	$(AS_ROOT) $(PYTEST) $(E2E_INSTALL)
	$(AS_ROOT) $(PYTEST) $(E2E_TIMED)

test: check

UNITS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
# test_signals steps through the runtime, as only x86-64 can. Under a sanitizer it would step through
# little but the checks.
ifneq ($(BPF_ARCH)$(findstring -fsanitize,$(CFLAGS)),x86)
UNITS := $(filter-out %/test_signals,$(UNITS))
endif
# The runtime, reading a clock that the test supplies.
MOCK_OBJECTS := $(RUNTIME_SOURCES:user/runtime/%.c=$(BUILD)/mock/%.o)

$(BUILD)/mock/%.o: user/runtime/%.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(CFLAGS) -DSPANBPF_TEST_CLOCK -MMD -MP -c $< -o $@

$(BUILD)/libmock.a: $(MOCK_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/test_%: tests/unit/test_%.c $(BUILD)/libcore.a $(BUILD)/libmock.a
	@mkdir -p $(@D)
	$(CC) $(LOADER_FLAGS) $(CFLAGS) $(LDFLAGS) -MMD -MP $(filter %.c %.a,$^) $(LOADER_LIBS) -lcmocka -o $@

$(BUILD)/tests/portable: tests/unit/portable.c $(BUILD)/libcore.a $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(LOADER_FLAGS) $(CFLAGS) -MMD -MP $(filter %.c %.a,$^) $(LOADER_LIBS) -o $@

test-unit: $(UNITS) $(BUILD)/tests/portable
	@set -e; for unit in $^; do $$unit; done

# speedscope, and Grafana's reader of data frames bundled for a browser. Every BUILD shares them.
build/consumers/grafana.bundle.js: $(wildcard tests/consumers/*)
	@mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --silent --no-audit --no-fund --ignore-scripts --legacy-peer-deps
	cd $(@D) && node_modules/.bin/esbuild grafana.js --bundle --log-level=error --outfile=$(@F)

# Unpacked and not installed, which would start a server on every interface.
build/consumers/prometheus/usr/bin/prometheus:
	@mkdir -p build/consumers/prometheus
	cd build/consumers/prometheus && apt-get download -qq prometheus 2>/dev/null && dpkg-deb -x prometheus_*.deb .

# Debian does not package Firefox's driver.
build/consumers/gecko:
	command -v geckodriver >/dev/null || micromamba create -y -q -p $(abspath $@) -c conda-forge geckodriver || \
		echo "geckodriver is not installed, so the tests in Firefox will fail" >&2

CONSUMERS := build/consumers/grafana.bundle.js build/consumers/gecko

test-cli: $(BUILD)/spanbpf $(BUILD)/spanbpf-net $(CONSUMERS)
	$(PYTEST) tests/cli

# The newest compilers are an addition to the system's, so a machine with no micromamba goes without.
build/compilers/bin/clang:
	if command -v micromamba >/dev/null; then \
		micromamba create -y -q -p $(abspath build/compilers) -c conda-forge gcc gxx clang clangxx; \
	else echo "micromamba is not installed, so only the system's compilers are tested" >&2; fi

test-compilers: build/compilers/bin/clang $(BUILD)/libspanbpf.a
	$(PYTEST) tests/compilers

test-sanitized: $(CONSUMERS)
	$(MAKE) BUILD=$(BUILD)/sanitized WERROR= CFLAGS="$(SANITIZE)" test-unit test-cli

# On an emulated x86-64 too old for lzcnt, which the histogram uses where it can.
test-old-x86: $(BUILD)/tests/test_timing
	$(if $(filter x86,$(BPF_ARCH)),qemu-x86_64 -cpu Nehalem $<)

# Emulation has no uprobes, so this proves the runtime and the reader, and compiles the rest.
CROSS_CC := $(if $(filter arm64,$(BPF_ARCH)),$(CC),aarch64-linux-gnu-gcc)
PORTABLE_SOURCES := $(RUNTIME_SOURCES) user/code/patches/padding_arm64.c \
	$(filter-out %/installed.c,$(wildcard user/base/*.c user/profile/*.c)) \
	$(filter-out %/syscall_names.c,$(wildcard user/collect/arena/*.c user/collect/counters/*.c)) \
	$(wildcard user/os/proc*.c) user/os/mapped_file.c user/os/timebase.c

CROSS_FLAGS := $(BASE_FLAGS) -Werror -Iuser -O2 -mbranch-protection=standard
CROSS_OBJECTS := $(PORTABLE_SOURCES:user/%.c=$(BUILD)/portable/%.o)
EMULATE := SPANBPF_CLOCK=counter $(if $(filter x86,$(BPF_ARCH)),qemu-aarch64)

$(BUILD)/portable/runtime/detours/calls.o: CROSS_FLAGS += -mgeneral-regs-only
$(BUILD)/portable/%.o: user/%.c
	@mkdir -p $(@D)
	$(CROSS_CC) $(CROSS_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/portable/portable $(BUILD)/portable/padded: $(BUILD)/portable/%: tests/unit/%.c $(CROSS_OBJECTS)
	$(CROSS_CC) $(CROSS_FLAGS) -fexceptions -static $^ -lm -o $@

-include $(wildcard $(CROSS_OBJECTS:.o=.d))

# The emulator's usual CPU has SVE and signs return addresses, and a Cortex-A72 does neither.
test-aarch64: $(SKELETONS) $(BUILD)/portable/portable $(BUILD)/portable/padded
	$(EMULATE) $(BUILD)/portable/portable
	$(EMULATE) $(BUILD)/portable/padded
	QEMU_CPU=cortex-a72 $(EMULATE) $(BUILD)/portable/padded
	$(MAKE) BUILD=$(BUILD)/aarch64 CC=$(CROSS_CC) WERROR=1 $(BUILD)/aarch64/proto/syscall_names.inc \
		$(BUILD)/aarch64/libspanbpf_alloc.so
	$(CROSS_CC) -I$(BUILD)/aarch64/proto $(filter-out -I/usr/include/%-linux-gnu,$(LOADER_FLAGS)) \
		-Werror -idirafter /usr/include -fsyntax-only $(call find_files,$(addprefix user/,os code collect agent elf_helper cli),*.c)
	$(MAKE) BUILD=$(BUILD)/aarch64 BPF_ARCH=arm64 $(SKELETONS:$(BUILD)/%=$(BUILD)/aarch64/%)

$(BUILD)/tests/mock_clock: tests/e2e/programs/mock_clock.c $(BUILD)/libmock.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $^ -pthread -o $@

$(BUILD)/tests/own_profile: tests/e2e/programs/own_profile.c $(BUILD)/libspanbpf_self.a $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $^ -pthread -lm -o $@

$(BUILD)/tests/planted: $(wildcard tests/e2e/programs/planted/*) $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(filter %.c %.a,$^) -pthread -o $@

$(BUILD)/tests/past: tests/e2e/programs/past.c $(filter $(BUILD)/net/history/%,$(NET_OBJECTS)) $(BUILD)/libcore.a
	@mkdir -p $(@D)
	$(CC) $(LOADER_FLAGS) $(CFLAGS) $^ $(shell $(PKG_CONFIG) --libs sqlite3 libzstd zlib yajl) -lm -o $@

$(BUILD)/tests/probed_unmarked: tests/e2e/programs/probed.c tests/e2e/programs/subject.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -DSPANBPF_DISABLE $< -pthread -o $@

$(BUILD)/tests/%: tests/e2e/programs/%.c $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Iuser $(CFLAGS) -MMD -MP $< $(BUILD)/libspanbpf.a -pthread -o $@

test-programs: $(addprefix $(BUILD)/tests/,work awkward confined endings switching waits causes labelled leaks service mock_clock \
	hostile libraries without_bpf forking turnover chaos huge_text restricted own_profile tokens planted \
	probed probed_unmarked past forking_handler)

e2e-inputs: all examples examples-large test-programs $(CONSUMERS) build/consumers/prometheus/usr/bin/prometheus

test-e2e: e2e-inputs
	$(AS_ROOT) $(PYTEST) --ignore=tests/e2e/builds tests/e2e

$(BUILD)/sources/sqlite3/sqlite3.c:
	scripts/fetch-source sqlite3 $(BUILD)/sources
	cd $(@D) && ./configure >/dev/null && $(MAKE) -s sqlite3.c shell.c >/dev/null

$(BUILD)/sources/redis/Makefile:
	scripts/fetch-source redis $(BUILD)/sources

test-builds: all
	scripts/install-packages test bench
	$(MAKE) $(BUILD)/sources/sqlite3/sqlite3.c $(BUILD)/sources/redis/Makefile
	$(AS_ROOT) PATIENCE=900 $(PYTEST) tests/e2e/builds
