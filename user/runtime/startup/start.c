/* SPDX-License-Identifier: MIT */
/*
 * The runtime starts before main, while no seccomp filter or chroot is in its way. It makes all
 * the memory that its children will need then. If anything fails, spans do nothing.
 */
#include "runtime/startup/start.h"

#include "runtime/calls/activation.h"
#include "runtime/calls/identity.h"
#include "runtime/calls/ledger.h"
#include "runtime/detours/calls.h"
#include "runtime/memory/family.h"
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
#include <sys/un.h>
#include <unistd.h>

/*
 * With SPANBPF_CHILDREN=apart, the loader's socket under `run --follow-forks`; otherwise empty. It
 * is a copy, because a program may clear its environment.
 */
static char forks_socket[sizeof(((struct sockaddr_un *)0)->sun_path)];

static uint64_t stack_bytes(uint32_t shrink)
{
	return (ARENA_SHARDS >> shrink) * THREAD_BYTES;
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

static void before_fork(void)
{
	/* A guest that passes no site must still pass its invitation on. */
	switch_word();
	/* Relaxed: this only makes the ids of children differ. */
	__atomic_fetch_add(&spanbpf_runtime.forks, 1, __ATOMIC_RELAXED);
}

static void after_fork(void)
{
	spanbpf_begin_child(true);
}

static void after_fork_apart(void)
{
	int saved_errno = errno, cancel_state;

	spanbpf_begin_child(true);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	spanbpf_leave_family();
	if (spanbpf_found_family(ARENA_FORKED | ARENA_CHILDREN_APART |
				 (forks_socket[0] ? ARENA_ANNOUNCED : 0)) &&
	    forks_socket[0])
		spanbpf_announce(forks_socket);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

static bool start(const struct runtime_copy *copy)
{
	enum children children = copy->is_embedded ? CHILDREN_OFF : spanbpf_choose_children();
	struct runtime *runtime = &spanbpf_runtime;
	const char *run_socket = NULL;

	spanbpf_locate_top();
	if (!copy->is_embedded) {
		if (spanbpf_find_elected())
			return true;
		run_socket = spanbpf_run_socket();
		spanbpf_link_allocations(spanbpf_find_note(NOTE_ALLOC_LINK, NULL),
					 spanbpf_find_note(NOTE_ALLOC_SERVICES, NULL));
	}
	spanbpf_use_clock(spanbpf_choose_clock());
	runtime->detour_address = spanbpf_prepare_detours();
	runtime->strict_overcommit = spanbpf_overcommit_is_strict();
	runtime->has_address_sanitizer = spanbpf_has_address_sanitizer();
	runtime->opening = spanbpf_choose_opening();
	runtime->keeps_descriptors =
		children == CHILDREN_TOGETHER && spanbpf_may_keep_descriptors();
	spanbpf_size_memory(children == CHILDREN_TOGETHER);
	spanbpf_begin_process((uint32_t)getpid());
	if (pthread_key_create(&runtime->exit_key, spanbpf_thread_release) != 0 ||
	    !map_private_memory() ||
	    !spanbpf_found_family((run_socket ? ARENA_ANNOUNCED : 0) |
				  (children == CHILDREN_APART ? ARENA_CHILDREN_APART : 0)))
		return false;
	spanbpf_process.is_ready = 1;
	pthread_atfork(before_fork, NULL,
		       children == CHILDREN_APART ? after_fork_apart : after_fork);
	spanbpf_become_elected(copy);
	if (children == CHILDREN_APART && run_socket && secure_getenv(ARENA_FORKS_VARIABLE))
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

/* The accesses are relaxed. The loader ignores a time at which the arena was not yet in use. */
void spanbpf_note_exit(void)
{
	struct thread *own = current_thread();

	if (!spanbpf_process.is_ready)
		return;
	if (own && own->active && own->arena_process_id == spanbpf_process.identity.id)
		spanbpf_report_all(own);
	for (uint32_t index = 0; index < LOAD(spanbpf_process.identity.stacks_used); index++) {
		struct thread *thread = spanbpf_stack_at(index);

		if (LOAD(thread->identity.process_id) == spanbpf_process.identity.id &&
		    LOAD(thread->identity.audience))
			STORE(LOAD(thread->arena.header)->exit_cycles, stopwatch());
	}
}
