# `make test-fuzz` replays a short, seeded run of each fuzzer; FUZZ=-max_total_time=600 hunts.

FUZZ ?= -seed=1 -runs=$(FUZZ_RUNS)
FUZZ_RUNS := 10000
# Each of its runs reads a whole ELF file, several times over.
run-fuzzer-code: FUZZ_RUNS := 4000
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SEEDS_saved := $(wildcard tests/data/*.json) tests/fuzz/seed.folded
FUZZ_SEEDS_settings := tests/data/agent1.yaml deploy/agent.yaml presets/postgresql.yaml presets/python.yaml
FUZZ_SEEDS_network := tests/data/version1.upload tests/fuzz/seed.query
FUZZ_SEEDS_proc := tests/fuzz/seed.proc
FUZZ_SEEDS_code := $(BUILD)/seed_marked $(BUILD)/seed_unmarked $(BUILD)/seed_probed tests/fuzz/seed.map

.PHONY: test-fuzz

test-fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link" \
		$(FUZZERS:%=run-fuzzer-%)

$(BUILD)/fuzzer_settings: WRAP := -Wl,--wrap=fopen
$(BUILD)/fuzzer_proc: WRAP := -Wl,--wrap=fopen,--wrap=openat
$(BUILD)/fuzzer_network: $(BUILD)/net/server/query.o $(BUILD)/net/push/spool.o
$(BUILD)/fuzzer_%: tests/fuzz/%.c tests/fuzz/fuzz.h $(BUILD)/libcore.a $(BUILD)/libmock.a
	$(CC) $(LOADER_FLAGS) $(CFLAGS) -fsanitize=fuzzer $(WRAP) $(filter %.c %.o,$^) $(filter %.a,$^) $(LOADER_LIBS) -o $@

# Small files, so that most changes fall on something that is read.
SEED_FLAGS := -Iinclude -Iuser -D_GNU_SOURCE -O2 -shared -fPIC -Wl,-z,noseparate-code
$(BUILD)/seed_marked: tests/e2e/programs/plugin.c user/runtime/state/probes.c
	gcc $(SEED_FLAGS) $^ -o $@
$(BUILD)/seed_unmarked: tests/e2e/programs/unmarked.cpp
	g++ $(SEED_FLAGS) $^ -o $@
$(BUILD)/seed_probed: tests/e2e/programs/probed.c
	gcc $(SEED_FLAGS) -DSPANBPF_DISABLE -Wl,-Bsymbolic -fvisibility=hidden $^ -o $@
run-fuzzer-code: $(FUZZ_SEEDS_code)

# An input that fails is left in the build directory; give it to the fuzzer to see it again. A seed
# gives the same run only at the same addresses.
run-fuzzer-%: $(BUILD)/fuzzer_%
	rm -rf $<.corpus && mkdir $<.corpus && touch $<.corpus/empty
	$(if $(FUZZ_SEEDS_$*),cp $(FUZZ_SEEDS_$*) $<.corpus)
	setarch -R $< $(FUZZ) -reload=0 -timeout=20 -rss_limit_mb=1024 -len_control=0 -artifact_prefix=$<. $<.corpus \
		2>$<.log || { tail -n 60 $<.log; exit 1; }
