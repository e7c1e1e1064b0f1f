# Tests, lint and benchmarks. scripts/test installs what they need and runs `make check`.

PYTHON ?= /usr/bin/python3
PYTEST = BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -c tests/pytest.ini
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: check test test-unit test-cli test-e2e test-sanitized test-aarch64 test-programs lint

check:
	$(MAKE) lint
	$(MAKE) test-unit test-sanitized test-aarch64
	$(MAKE) test-cli
	$(MAKE) test-e2e

test: check

UNITS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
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

test-unit: $(UNITS)
	@set -e; for unit in $^; do $$unit; done

test-cli: $(BUILD)/spanbpf
	$(PYTEST) tests/cli

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" test-unit $(BUILD)/sanitized/spanbpf

$(BUILD)/tests/mock_clock: tests/e2e/programs/mock_clock.c $(BUILD)/libmock.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $^ -pthread -o $@

$(BUILD)/tests/%: tests/e2e/programs/%.c $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -MMD -MP $< $(BUILD)/libspanbpf.a -pthread -o $@

test-programs: $(addprefix $(BUILD)/tests/,work awkward mock_clock)

test-e2e: all examples test-programs
	$(PYTEST) tests/e2e
