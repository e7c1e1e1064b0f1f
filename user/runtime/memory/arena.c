/* SPDX-License-Identifier: MIT */
#include "runtime/memory/arena.h"

#include "runtime/memory/pools.h"
#include "runtime/memory/tree.h"
#include "runtime/state/node.h"
#include "runtime/state/probes.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Returns MAP_FAILED if the process may not have a memfd of this size. */
static void *map_sealed_file(uint64_t bytes)
{
	void *memory = MAP_FAILED;
	struct rlimit file_size;
	int file;

	/* Growing a file past the limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < bytes)
		return MAP_FAILED;
	file = memfd_create(ARENA_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file < 0)
		return MAP_FAILED;
	if (ftruncate(file, (off_t)bytes) == 0 &&
	    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		memory = mmap(NULL, bytes, PROT_NONE, MAP_SHARED, file, 0);
	close(file);
	return memory;
}

static char *map_arena(const struct arena_layout *layout, uint32_t flags)
{
	/*
	 * A forked child uses anonymous memory, because by then a seccomp filter may kill it for
	 * calling memfd_create. Under strict overcommit it takes that risk, since the kernel would
	 * charge every child for the whole of an anonymous arena.
	 */
	void *memory = (flags & ARENA_FORKED) && !spanbpf_runtime.strict_overcommit
			       ? MAP_FAILED
			       : map_sealed_file(layout->bytes);

	if (memory == MAP_FAILED)
		memory = mmap(NULL, layout->bytes, PROT_NONE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	/* A child may be less trusted, and a core dump would allocate every hole. */
	madvise(memory, layout->bytes, MADV_DONTFORK);
	madvise(memory, layout->bytes, MADV_DONTDUMP);
	madvise(memory, layout->bytes, MADV_NOHUGEPAGE);
	if (mprotect(memory, layout->shards, PROT_READ | PROT_WRITE) == 0)
		return memory;
	munmap(memory, layout->bytes);
	return NULL;
}

static uintptr_t thread_pointer(void)
{
	uintptr_t pointer;

#if defined(__x86_64__)
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
	return pointer;
}

void spanbpf_use_clock(enum span_clock clock)
{
	struct process *process = &spanbpf_process;
	/*
	 * This only bounds the cost of a trap, so a guess will do: x86 counters run at a few GHz.
	 */
	uint64_t cycles_per_milli = 1000000;

	if (clock == SPAN_CLOCK_COUNTER) {
#if defined(__x86_64__)
		cycles_per_milli = 2500000;
#else
		__asm__("mrs %0, cntfrq_el0" : "=r"(cycles_per_milli));
		cycles_per_milli /= 1000;
#endif
	}
	spanbpf_runtime.trap_cycles_min = cycles_per_milli / 10000 + 1;
	spanbpf_runtime.trap_cycles_max = cycles_per_milli / 50;
	spanbpf_runtime.clock = clock;
	spanbpf_runtime.cycles_per_milli = cycles_per_milli;
	process->counting_gate = SPANBPF_GATE_COUNTS_;
	process->header->clock = clock;
	for (int kind = 0; kind < SPAN_CLOCK_KINDS; kind++)
		process->fast_path_below[kind] = kind == (int)clock ? 0xffff : 0;
}

void spanbpf_forget_arena(void)
{
	memset(&spanbpf_process, 0, sizeof(spanbpf_process));
}

bool spanbpf_arena_create(uint32_t flags)
{
	const struct arena_layout *layout = &spanbpf_runtime.layout;
	struct process *process = &spanbpf_process;
	char *arena = map_arena(layout, flags);

	spanbpf_forget_arena();
	if (!arena)
		return false;
	process->header = (struct arena_header *)arena;
	process->control = (struct arena_control *)(arena + layout->control);
	process->shards = (struct arena_shard *)(arena + layout->shards);
	process->nodes = (struct arena_node *)(arena + layout->nodes);
	process->rows = (struct arena_row *)(arena + layout->rows);
	process->names = arena + layout->names;
	process->top_bit_flip = top_bit(1, 0);
	*process->header = (struct arena_header){
		.version = ARENA_VERSION,
		.shrink = spanbpf_runtime.shrink,
		.flags = flags | (spanbpf_runtime.blocks ? ARENA_SEES_MALLOC : 0),
		.semaphores_address = (uintptr_t)&spanbpf_semaphores,
		.top_offset = (uintptr_t)&spanbpf_top - thread_pointer(),
		.long_calls_offset = (uintptr_t)&spanbpf_long_calls - thread_pointer(),
		.nodes_used = 1,
		.rows_used = SCRATCH_ROW + 1,
		.name_bytes_used = 8,
	};
	spanbpf_open_pools(arena, layout);
	if (!spanbpf_intern_other()) {
		spanbpf_forget_arena();
		munmap(arena, layout->bytes);
		return false;
	}
	spanbpf_use_clock(spanbpf_runtime.clock);
	/* Release: the loader acquires the magic before it reads the rest. */
	__atomic_store_n(&process->header->magic, ARENA_MAGIC, __ATOMIC_RELEASE);
	return true;
}
