/* SPDX-License-Identifier: MIT */
/*
 * spanbpf-patch.so: the runtime, which `run --patch` preloads. It asks the loader for each module's
 * patches as the program starts, and inside dlopen before any of the new code has run. The dynamic
 * linker's lock keeps two threads from doing so at once.
 */
#include "patch/modules.h"

#if defined(__x86_64__)

#include "runtime/detours/calls.h"
#include "runtime/detours/generated_code.h"
#include "runtime/startup/announce.h"
#include "runtime/state/process.h"
#include "runtime/state/thread_locals.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MODULES_MAX 4096
#define PAGE_BYTES 4096UL
/* A minute, for the symbols of a very large program. */
#define HEARTBEATS_MAX 600

static char socket_name[sizeof(((struct sockaddr_un *)0)->sun_path)];
/* An entry never moves, since a signal handler may be reading it. A free one has no code. */
static struct patched_module modules[MODULES_MAX];
static size_t module_count;

/* Returns the descriptor that the loader sends, or -1. A loader that is silent is given up. */
static int wait_for_answer(int connection)
{
	for (int beat = 0; beat < HEARTBEATS_MAX; beat++) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))], byte;
		struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		ssize_t got = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
		int file = -1;

		if (got > 0 && CMSG_FIRSTHDR(&message))
			memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(file));
		if (got < 0 && errno == EAGAIN)
			socket_name[0] = '\0';
		if (file >= 0 || got == 0 || (got < 0 && errno != EINTR))
			return file;
	}
	return -1;
}

static int ask(enum patch_message message, uintptr_t address, int failure)
{
	struct patch_request request = { message, failure, address };
	int connection = socket_name[0] ? spanbpf_connect(socket_name) : -1, file;

	if (connection < 0)
		return -1;
	send(connection, &request, sizeof(request), MSG_NOSIGNAL);
	file = wait_for_answer(connection);
	close(connection);
	return file;
}

static int apply(struct patched_module *module, const struct module_patches *answer, size_t bytes)
{
	module->answer = answer;
	module->answer_bytes = bytes;
	module->patch_count = (bytes - sizeof(*answer)) / sizeof(struct patch);
	for (size_t index = 0; index < GENERATED_RANGES_MAX && answer->generated[index].end;
	     index++)
		spanbpf_add_generated_code(answer->generated[index]);
	return module->patch_count ? spanbpf_apply_patches(module) : 0;
}

static void patch_module(struct patched_module *module, bool is_first)
{
	int file = ask(is_first ? PATCH_ASK_FIRST : PATCH_ASK, module->code_start, 0), failure;
	struct stat status = { 0 };
	void *answer;

	if (file < 0)
		return;
	fstat(file, &status);
	answer = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	failure = answer == MAP_FAILED ? errno : apply(module, answer, (size_t)status.st_size);
	close(file);
	if (failure)
		ask(PATCH_FAILED, module->code_start, failure);
}

/* No call returns into a thunk, so those of an unloaded module can go. */
static void forget_module(struct patched_module *module)
{
	struct patched_module old = *module;

	*module = (struct patched_module){ 0 };
	if (old.thunks)
		munmap(old.thunks, old.thunk_bytes);
	if (old.answer)
		munmap((void *)old.answer, old.answer_bytes);
}

/* Returns the module that starts there or, for 0, a free entry; or else the next unused one. */
static size_t index_of(uintptr_t start)
{
	size_t index = 0;

	while (index < module_count && modules[index].start != start)
		index++;
	return index;
}

/* Only the largest segment of code is patched. Nearly every file has just one. */
static int note_module(struct dl_phdr_info *object, size_t size, void *context)
{
	struct patched_module found = { .start = UINTPTR_MAX };
	size_t index;

	(void)size;
	(void)context;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && start < found.start)
			found.start = start & -PAGE_BYTES;
		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X &&
		    segment->p_memsz > found.code_end - found.code_start) {
			found.code_start = start & -PAGE_BYTES;
			found.code_end = (start + segment->p_memsz + PAGE_BYTES - 1) & -PAGE_BYTES;
		}
	}
	index = index_of(found.start);
	index = index < module_count ? index : index_of(0);
	if (!found.code_end || index == MODULES_MAX)
		return 0;
	if (!modules[index].code_end)
		modules[index] = found;
	module_count += index == module_count;
	modules[index].is_loaded = true;
	return 0;
}

static void patch_modules(void)
{
	int saved_errno = errno, cancel_state;
	bool is_first = !module_count;

	if (!is_first && _r_debug.r_state != RT_CONSISTENT)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (size_t index = 0; index < module_count; index++)
		modules[index].is_loaded = false;
	dl_iterate_phdr(note_module, NULL);
	for (struct patched_module *module = modules; module < modules + module_count; module++) {
		if (!module->is_loaded)
			forget_module(module);
		else if (!module->is_asked_about)
			patch_module(module, is_first && module == modules);
		module->is_asked_about = module->is_loaded;
	}
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

bool spanbpf_find_origin(uintptr_t address, struct origin *origin)
{
	for (size_t index = 0; index < module_count; index++)
		if (spanbpf_find_origin_in(&modules[index], address, origin))
			return true;
	return false;
}

/* The runtime's own constructor has come first. */
__attribute__((constructor(102))) void spanbpf_start_patching(void)
{
	static bool has_started;
	const char *name = spanbpf_run_socket();
	int saved_errno = errno;

	if (has_started || !name || spanbpf_runtime.stage != STAGE_READY)
		return;
	has_started = true;
	memcpy(socket_name, name, strlen(name) + 1);
	if (spanbpf_runtime.elected || !spanbpf_top_offset_)
		ask(PATCH_NOT_ELECTED, 0, 0);
	else
		spanbpf_follow_modules(patch_modules);
	errno = saved_errno;
}

#endif
