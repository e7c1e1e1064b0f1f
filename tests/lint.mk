# Formatting, static analysis and type checks, over every file of each language.

C_DIRECTORIES := bpf examples include tests user vmlinux
FORMATTED := $(foreach ending,c h cpp hpp,$(call find_files,$(C_DIRECTORIES),*.$(ending)))
TIDIED := $(filter %.c %.cpp,$(FORMATTED))
# Other versions lay code out differently, and have other checks.
CLANG_FORMAT ?= $(firstword $(wildcard /usr/bin/clang-format-14) clang-format)
CLANG_TIDY ?= $(firstword $(wildcard /usr/bin/clang-tidy-14) clang-tidy)
TSC := tsc --noEmit --allowJs --checkJs --strict --target es2020 --typeRoots $(BUILD)/no-types
SCRIPTS := .ci/run $(filter-out %/check-layers,$(wildcard scripts/*)) \
	packaging/spanbpf.bash $(addprefix tests/kernels/,boot init unpack)

.PHONY: lint format lint-format lint-scripts lint-types lint-gcc lint-clang lint-layers \
	$(TIDIED:%=tidy/%)

lint: lint-format lint-scripts lint-types lint-layers lint-gcc lint-clang $(TIDIED:%=tidy/%)

format:
	$(CLANG_FORMAT) -i $(FORMATTED)

lint-format:
	$(CLANG_FORMAT) --dry-run --Werror $(FORMATTED)

lint-scripts:
	shellcheck $(SCRIPTS)

lint-types:
	$(PYTHON) -m mypy --config-file tests/mypy.ini --strict --no-error-summary --cache-dir $(BUILD)/mypy \
		--allow-untyped-calls tests/bench tests/browser.py scripts/check-layers
	$(PYTHON) -m mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy-examples examples
	$(TSC) user/format/pages/assets/flame.js
	$(TSC) --noUnusedLocals $(VIEWER_MAIN)

GCC_BUILD ?= $(BUILD)/lint-gcc
lint-gcc:
	$(MAKE) BUILD=$(GCC_BUILD) CC=gcc WERROR=1 all examples test-programs $(GCC_BUILD)/examples/javascript.o

# clang's warnings do not depend on its optimizer.
lint-clang:
	$(MAKE) BUILD=$(BUILD)/$@ CC=clang CFLAGS=-O0 WERROR=1 all examples test-programs \
		$(BUILD)/$@/examples/javascript.o

lint-layers: lint-gcc
	scripts/check-layers $(GCC_BUILD)

# How far the analyzer follows each function. This is clang's figure for its deep mode.
# `make check` gives less, which keeps CI within its time.
TIDY_STATES ?= 225000
TIDY_FLAGS = $(LOADER_FLAGS)
tidy/%.cpp: TIDY_FLAGS = -std=c++20 -Iinclude
tidy/tests/e2e/programs/zones.c tidy/tests/e2e/programs/zones.cpp: TIDY_FLAGS = -Iinclude/spanbpf/compat
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_FLAGS)
# The analyzer cannot see that libbpf frees what bpftool's skeletons hand to it.
$(addprefix tidy/user/collect/kernel/,ledger_programs.c bpf_process_events.c bpf_watcher.c watch_programs.c) \
	tidy/tests/bench/neighbour.c: \
	TIDY_OPTIONS = --checks=-clang-analyzer-unix.Malloc
$(TIDIED:%=tidy/%): tidy/%: $(GENERATED)
	@report=$$($(CLANG_TIDY) --quiet $(TIDY_OPTIONS) $* -- $(TIDY_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES) 2>&1) || { echo "$$report"; exit 1; }
