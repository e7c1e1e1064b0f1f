# `make` builds the loader and the runtime. CONTRIBUTING.md has the other targets.

VERSION := 0.1.0
SONAME := libspanbpf.so.1

BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR_FROM_BINDIR := $(shell realpath -ms --relative-to="$(BINDIR)" "$(LIBDIR)")

CLANG ?= clang
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
PROTOC_C ?= protoc-c
# Ubuntu's /usr/sbin/bpftool works only for the running kernel's own package; any will do here.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

PACKAGES := libbpf libelf libdw libseccomp jansson yajl zlib libzstd libprotobuf-c ncursesw yaml-0.1
NET_PACKAGES := jansson zlib libprotobuf-c libcurl libmicrohttpd sqlite3 libzstd
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude $(WARNINGS)
RUNTIME_FLAGS := $(BASE_FLAGS) -Iuser -fPIC -fvisibility=hidden -DSPANBPF_IN_RUNTIME_
LOADER_FLAGS = $(BASE_FLAGS) -Iuser -isystem $(BUILD)/bpf -isystem $(BUILD)/proto \
	-DVIEWER_SCRIPT='"$(BUILD)/viewer.js"' -DSPANBPF_VERSION='"$(VERSION)"' -DSPANBPF_SONAME='"$(SONAME)"' -DSPANBPF_LIBDIR_FROM_BINDIR='"$(LIBDIR_FROM_BINDIR)"' \
	$(filter-out -D%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) $(NET_PACKAGES)))
LOADER_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(if $(filter x86,$(BPF_ARCH)),-lZydis) \
	-liberty -lm -pthread
BPF_ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux

# The runtime is hand-optimized, so CFLAGS does not change how it is optimized.
RUNTIME_CFLAGS ?= -O2 -g
# Many Intel CPUs cannot cache the decoding of a jump that touches a 32-byte boundary.
ifeq ($(BPF_ARCH),x86)
$(BUILD)/runtime/entry_points.o $(BUILD)/runtime/entry_points_embedded.o: RUNTIME_FLAGS += \
	$(if $(findstring clang,$(shell $(CC) --version)),,-Xassembler) -mbranches-within-32B-boundaries
endif

$(BUILD)/runtime/detours/calls.o $(BUILD)/patch/calls.o: RUNTIME_FLAGS += -mgeneral-regs-only
$(BUILD)/patch/calls.o: RUNTIME_FLAGS += -DSPANBPF_PRELOADED -DTRAMPOLINES=65536

find_files = $(sort $(shell find $(1) -name '$(2)' -not -path '*/node_modules/*'))

RUNTIME_SOURCES := $(call find_files,user/runtime,*.c)
RUNTIME_OBJECTS := $(RUNTIME_SOURCES:user/%.c=$(BUILD)/%.o)
PATCH_OBJECTS := $(patsubst user/%.c,$(BUILD)/%.o,$(wildcard user/patch/*.c))
# The loader calibrates with its own copy, which does not start by itself.
EMBEDDED_OBJECTS := $(filter-out %/entry_points.o,$(RUNTIME_OBJECTS)) $(BUILD)/runtime/entry_points_embedded.o
CORE_SOURCES := $(call find_files,$(addprefix user/,base json profile parse os code collect explain format agent elf_helper),*.c)
CORE_OBJECTS := $(CORE_SOURCES:user/%.c=$(BUILD)/%.o) $(BUILD)/proto/pprof.pb-c.o
CLI_OBJECTS := $(patsubst user/%.c,$(BUILD)/%.o,$(call find_files,user/cli,*.c))
NET_OBJECTS := $(patsubst user/%.c,$(BUILD)/%.o,$(call find_files,user/net,*.c)) \
	$(BUILD)/proto/prometheus.pb-c.o
SELF_OBJECTS := $(patsubst user/%.c,$(BUILD)/%.o,$(wildcard user/self/*.c))
PRELOADS := $(BUILD)/libspanbpf_alloc.so $(BUILD)/libspanbpf_wait.so $(BUILD)/spanbpf-patch.so $(BUILD)/spanbpf-first.so
SKELETONS := $(patsubst %,$(BUILD)/bpf/%.skel.h,count nest watch process_events)
# These share their maps, so they are linked into one object.
WATCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard bpf/watch/*.bpf.c bpf/watch/*/*.bpf.c)))
GENERATED := $(SKELETONS) $(addprefix $(BUILD)/proto/,pprof.pb-c.h prometheus.pb-c.h syscall_names.inc)

.PHONY: all runtime examples examples-large clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/spanbpf $(BUILD)/spanbpf-net $(BUILD)/libspanbpf_self.a runtime
runtime: $(BUILD)/libspanbpf.a $(BUILD)/libspanbpf.so $(PRELOADS)

# Its code has a section of its own, by which --func and --stacks know to leave it out.
define COMPILE_RUNTIME
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -MMD -MP -c $< -o $@
	$(OBJCOPY) $(foreach part,.text .text.unlikely .text.startup .text.exit,--rename-section $(part)=spanbpf_text) $@
endef

$(RUNTIME_OBJECTS) $(PATCH_OBJECTS): $(BUILD)/%.o: user/%.c
	$(COMPILE_RUNTIME)

$(BUILD)/patch/calls.o: user/runtime/detours/calls.c
	$(COMPILE_RUNTIME)

$(BUILD)/runtime/entry_points_embedded.o: user/runtime/entry_points.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -DSPANBPF_EMBEDDED -MMD -MP -c $< -o $@

$(BUILD)/libspanbpf.a: $(RUNTIME_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(RUNTIME_OBJECTS) user/runtime/libspanbpf.map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(SONAME),-z,nodelete,-z,now \
		-Wl,--version-script=user/runtime/libspanbpf.map $(RUNTIME_OBJECTS) -pthread -o $@

$(BUILD)/libspanbpf.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# Exceptions pass through its operator new, and the compiler must not turn its malloc into calloc.
# Its dlopen needs a tail call, and so the optimizer.
$(BUILD)/libspanbpf_alloc.so: $(wildcard user/alloc/*) include/spanbpf/alloc_link.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -O2 -fexceptions -fno-builtin -shared $(LDFLAGS) \
		-static-libgcc -Wl,--wrap=_Unwind_Find_FDE,-soname,$(@F),-z,nodelete,-z,now $(filter %.c,$^) -ldl -o $@

$(BUILD)/libspanbpf_wait.so: user/wait/wait.c $(addprefix $(BUILD)/runtime/startup/,announce.o notes.o)
	$(CC) $(RUNTIME_FLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -shared $(LDFLAGS) -Wl,-z,now $^ -ldl -o $@

# It has the runtime's own name, so that a program that needs libspanbpf.so does not load a second.
# Its file name has no "lib", so that ldconfig does not take it for the runtime.
$(BUILD)/spanbpf-patch.so: $(filter-out %/detours/calls.o,$(RUNTIME_OBJECTS)) $(PATCH_OBJECTS) \
		$(BUILD)/patch/calls.o user/runtime/libspanbpf.map user/patch/exports.map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(SONAME),-z,nodelete,-z,now \
		$(patsubst %,-Xlinker --version-script=%,$(filter %.map,$^)) $(filter %.o,$^) -pthread -o $@

$(BUILD)/spanbpf-first.so: user/patch/first/first.c user/patch/early.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -shared $(LDFLAGS) -Wl,-z,initfirst $< -o $@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/bpf/%.linked.o: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen object $@ $^

$(BUILD)/bpf/watch.linked.o: $(WATCH_OBJECTS)
	$(BPFTOOL) gen object $@ $^

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.linked.o
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/proto/syscall_names.inc:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' | sort > $@

vpath %.proto user/format/export user/net/metrics
$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(PROTOC_C) -I$(<D) --c_out=$(@D) $<

# The page is one file, so its modules are joined, without their imports and exports. Only the last
# runs any code as it loads.
VIEWER := user/format/pages/assets/viewer
VIEWER_MAIN := $(VIEWER)/app/viewer.js
$(BUILD)/viewer.js: $(filter-out $(VIEWER_MAIN),$(call find_files,$(VIEWER),*.js)) $(VIEWER_MAIN)
	@mkdir -p $(@D)
	sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e '/^export {};$$/d' -e 's/^export //' $^ > $@

$(BUILD)/proto/%.o: $(BUILD)/proto/%.c
	$(CC) $(LOADER_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/%.o: user/%.c
	@mkdir -p $(@D)
	$(CC) $(LOADER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(addprefix $(BUILD)/collect/kernel/,ledger_programs.o bpf_process_events.o bpf_watcher.o watch_programs.o): $(SKELETONS)
$(BUILD)/base/installed.o: $(BUILD)/libdir
$(BUILD)/collect/counters/syscall_names.o: $(BUILD)/proto/syscall_names.inc
$(BUILD)/collect/kernel/calibrate.o: override CFLAGS += -O2
$(BUILD)/parse/preset.o: $(wildcard presets/*)
$(BUILD)/format/pages/flame.o: user/format/pages/assets/flame.js
$(BUILD)/format/pages/html.o: $(wildcard $(VIEWER)/page.*) $(BUILD)/viewer.js
$(BUILD)/format/export/pprof.o: $(BUILD)/proto/pprof.pb-c.h
$(BUILD)/net/metrics/binary.o: $(BUILD)/proto/prometheus.pb-c.h

# Touched only when it changes, as it does for `make install LIBDIR=...` after a plain `make`.
$(BUILD)/libdir: FORCE
	@mkdir -p $(@D)
	@echo '$(LIBDIR_FROM_BINDIR)' | cmp -s - $@ || echo '$(LIBDIR_FROM_BINDIR)' > $@

$(BUILD)/libcore.a: $(CORE_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/spanbpf: $(CLI_OBJECTS) $(BUILD)/libcore.a $(EMBEDDED_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LOADER_LIBS) -o $@

# It takes what it needs of the loader's code, and hides those names from the application.
$(BUILD)/self/whole.o: $(SELF_OBJECTS) $(BUILD)/libcore.a
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='spanbpf_self_*' $@

# A program that only has spans must still get that object, for SPANBPF_OUTPUT. So the archive has
# the runtime too, with entry points that ask for it.
$(BUILD)/self/entry_points.o: $(BUILD)/runtime/entry_points.o
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -u spanbpf_self_start $< -o $@

$(BUILD)/libspanbpf_self.a: $(addprefix $(BUILD)/self/,whole.o entry_points.o) \
		$(filter-out %/entry_points.o,$(RUNTIME_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

# A program of its own, so that root never loads an HTTP or a TLS library.
$(BUILD)/spanbpf-net: $(NET_OBJECTS) $(BUILD)/libcore.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell $(PKG_CONFIG) --libs $(NET_PACKAGES)) -lm -pthread -o $@

examples: $(addprefix $(BUILD)/examples/,first fibers kv_service prefork_server sqlite_workload status_route)
examples-large: $(BUILD)/examples/javascript $(BUILD)/examples/javascript_hooked

# Debian's duktape-dev has the engine's source.
DUKTAPE ?= /usr/share/duktape
$(BUILD)/examples/duktape_hooked.o $(BUILD)/examples/javascript_hooked.o: HOOKS := -finstrument-functions
$(BUILD)/examples/duktape.o $(BUILD)/examples/duktape_hooked.o: $(DUKTAPE)/duktape.c
	@mkdir -p $(@D)
	$(CC) -O2 $(HOOKS) -c $< -o $@

$(BUILD)/examples/javascript.o $(BUILD)/examples/javascript_hooked.o: examples/javascript.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -O2 $(HOOKS) -isystem $(DUKTAPE) -c $< -o $@

$(BUILD)/examples/javascript: $(BUILD)/examples/javascript.o $(BUILD)/examples/duktape.o
	$(CC) $^ -lm -o $@

$(BUILD)/examples/javascript_hooked: $(BUILD)/examples/javascript_hooked.o \
		$(BUILD)/examples/duktape_hooked.o $(BUILD)/libspanbpf.a
	$(CC) $^ -lm -pthread -o $@

$(BUILD)/examples/sqlite_workload: EXAMPLE_LIBS = $(shell $(PKG_CONFIG) --libs sqlite3)
$(BUILD)/examples/status_route: EXAMPLE_FIRST = $(BUILD)/libspanbpf_self.a
$(BUILD)/examples/status_route: EXAMPLE_LIBS = -lm
$(BUILD)/examples/status_route: $(BUILD)/libspanbpf_self.a
$(BUILD)/examples/%: examples/%.c include/spanbpf.h $(BUILD)/libspanbpf.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) $(LDFLAGS) $< $(EXAMPLE_FIRST) $(BUILD)/libspanbpf.a $(EXAMPLE_LIBS) -pthread -o $@

clean:
	rm -rf $(BUILD)

include packaging/packaging.mk tests/tests.mk tests/fuzz/fuzz.mk tests/kernels/kernels.mk \
	tests/lint.mk tests/bench/bench.mk

-include $(wildcard $(patsubst %.o,%.d,$(EMBEDDED_OBJECTS) $(RUNTIME_OBJECTS) $(MOCK_OBJECTS) $(CORE_OBJECTS) \
	$(CLI_OBJECTS) $(NET_OBJECTS) $(SELF_OBJECTS) $(PATCH_OBJECTS) $(WATCH_OBJECTS)) $(BUILD)/patch/calls.d $(BUILD)/bpf/*.d $(BUILD)/tests/*.d)
