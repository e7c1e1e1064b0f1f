/* SPDX-License-Identifier: MIT */
/*
 * The runtime starts before main, while no seccomp filter or chroot is in its way, and again in the
 * child of each fork. If anything fails, spans do nothing.
 */
#include "runtime/startup/start.h"

#include "runtime/calls/ledger.h"
#include "runtime/memory/arena.h"
#include "runtime/memory/reserved.h"
#include "runtime/spans/allocations.h"
#include "runtime/spans/thread_pool.h"
#include "runtime/startup/announce.h"
#include "runtime/startup/elect.h"
#include "runtime/startup/machine.h"
#include "runtime/startup/notes.h"
#include "runtime/state/compiler.h"
#include "runtime/state/process.h"
#include "runtime/state/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>

/* Under RLIMIT_AS, the runtime takes no more than this share of the address space. */
#define ADDRESS_SPACE_SHARE 16

/*
 * The loader's socket under `run --follow-forks`, and otherwise empty. It is a copy, because a
 * program may clear its environment.
 */
static char forks_socket[sizeof(((struct sockaddr_un *)0)->sun_path)];

static uint64_t stack_bytes(uint32_t shrink)
{
	return arena_layout(shrink).shard_capacity * THREAD_BYTES;
}

static uint32_t choose_shrink(void)
{
	struct rlimit limit;
	uint32_t shrink = 0;

	if (getrlimit(RLIMIT_AS, &limit) != 0)
		return 0;
	while (shrink < ARENA_SHRINK_MAX && arena_layout(shrink).bytes + stack_bytes(shrink) >
						    limit.rlim_cur / ADDRESS_SPACE_SHARE)
		shrink++;
	return shrink;
}

static bool map_private_memory(void)
{
	struct runtime *runtime = &spanbpf_runtime;
	/* A block for the guard, and one to align the rest. */
	uint64_t bytes = stack_bytes(runtime->shrink) + 2 * ARENA_BLOCK_BYTES;
	char *stacks =
		mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (stacks == MAP_FAILED)
		return false;
	madvise(&spanbpf_process, sizeof(spanbpf_process), MADV_WIPEONFORK);
	madvise(stacks, bytes, MADV_NOHUGEPAGE);
	runtime->threads = stacks + (arena_round_up((uintptr_t)stacks) - (uintptr_t)stacks) +
			   ARENA_BLOCK_BYTES;
	if (spanbpf_open_whole(stacks, bytes)) {
		madvise(stacks, bytes, MADV_DONTDUMP);
		runtime->thread_bytes = stack_bytes(runtime->shrink);
	}
	spanbpf_commit(runtime->threads, &runtime->thread_bytes, FIRST_THREADS * THREAD_BYTES);
	return true;
}

static void after_fork(void)
{
	int saved_errno = errno, cancel_state;
	bool has_arena =
		spanbpf_arena_create(ARENA_FORKED | (forks_socket[0] ? ARENA_ANNOUNCED : 0));

	spanbpf_thread_after_fork();
	if (has_arena && forks_socket[0]) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		spanbpf_announce(forks_socket);
		pthread_setcancelstate(cancel_state, NULL);
	}
	errno = saved_errno;
}

static bool start(const struct runtime_copy *copy)
{
	const char *run_socket = NULL;

	if (!copy->is_embedded) {
		if (spanbpf_find_elected())
			return true;
		run_socket = spanbpf_run_socket();
		spanbpf_link_allocations(spanbpf_find_note(NOTE_ALLOC_LINK, NULL));
	}
	spanbpf_runtime.clock = spanbpf_choose_clock();
	spanbpf_runtime.strict_overcommit = spanbpf_overcommit_is_strict();
	spanbpf_runtime.opening = spanbpf_choose_opening();
	spanbpf_runtime.shrink = choose_shrink();
	spanbpf_runtime.layout = arena_layout(spanbpf_runtime.shrink);
	if (pthread_key_create(&spanbpf_runtime.exit_key, spanbpf_thread_release) != 0 ||
	    !map_private_memory() || !spanbpf_arena_create(run_socket ? ARENA_ANNOUNCED : 0))
		return false;
	if (spanbpf_children_get_arenas())
		pthread_atfork(NULL, NULL, after_fork);
	spanbpf_become_elected(copy);
	if (run_socket && secure_getenv(ARENA_FORKS_VARIABLE))
		memcpy(forks_socket, run_socket, strlen(run_socket) + 1);
	if (run_socket)
		spanbpf_announce(run_socket);
	return true;
}

bool spanbpf_start(const struct runtime_copy *copy)
{
	/* Acquire, and release below: a thread that sees READY sees spanbpf_runtime filled in. */
	enum stage seen = __atomic_load_n(&spanbpf_runtime.stage, __ATOMIC_ACQUIRE);
	int saved_errno, cancel_state;

	if (seen != STAGE_NEW ||
	    !__atomic_compare_exchange_n(&spanbpf_runtime.stage, &seen, STAGE_STARTING, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
		return seen == STAGE_READY;
	saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	seen = start(copy) ? STAGE_READY : STAGE_FAILED;
	__atomic_store_n(&spanbpf_runtime.stage, seen, __ATOMIC_RELEASE);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return seen == STAGE_READY;
}

void spanbpf_note_exit(void)
{
	struct arena_header *header = spanbpf_process.header;
	struct thread *thread = current_thread();

	if (!header)
		return;
	if (thread && thread->active)
		spanbpf_report_all(thread);
	STORE(header->exit_cycles, stopwatch());
}
