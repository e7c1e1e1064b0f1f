/* SPDX-License-Identifier: MIT */
#include "collect/target/patcher.h"

#include "code/patches/patch_plan.h"
#include "collect/patches/refusals.h"
#include "os/descriptor_passing.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* A runtime from before heartbeats sends nothing. */
#define REQUEST_WAIT_MILLIS 500

struct patcher {
	const struct probe_choice *choice;
	struct warnings *warnings;
	bool *matched;
	/* Those of the program that asked last, which mostly asks next too. */
	struct modules modules;
	pid_t pid;
	uint64_t modules_with_threads; /* the serial of the last that a thread may have begun to run
					*/
};

struct patcher *patcher_new(const struct probe_choice *choice, struct warnings *warnings,
			    struct error *error)
{
	struct patcher *patcher = calloc(1, sizeof(*patcher));
	bool *matched = calloc(choice->rule_count, sizeof(*matched));

	if (!patcher || !matched) {
		free(patcher);
		free(matched);
		(void)error_no_memory(error);
		return NULL;
	}
	*patcher = (struct patcher){ .choice = choice, .warnings = warnings, .matched = matched };
	modules_init(&patcher->modules, warnings);
	return patcher;
}

void patcher_free(struct patcher *patcher)
{
	if (!patcher)
		return;
	modules_release(&patcher->modules);
	free(patcher->matched);
	free(patcher);
}

/* The request stays unread, because the heartbeats depend on that. */
bool patcher_read_request(const struct visitor *visitor, struct patch_request *request)
{
	poll(&(struct pollfd){ .fd = visitor->connection, .events = POLLIN }, 1,
	     REQUEST_WAIT_MILLIS);
	return recv(visitor->connection, request, sizeof(*request), MSG_PEEK | MSG_DONTWAIT) ==
	       sizeof(*request);
}

static int read_modules(struct patcher *patcher, pid_t pid, bool is_new_program,
			struct error *error)
{
	struct process_usage usage = { 0 };
	int result;

	if (is_new_program || pid != patcher->pid) {
		modules_release(&patcher->modules);
		modules_init(&patcher->modules, patcher->warnings);
		patcher->pid = pid;
		patcher->modules_with_threads = 0;
	}
	modules_forget_unloaded(&patcher->modules);
	result = modules_refresh_by_pid(&patcher->modules, pid, error);
	if (is_new_program && process_usage_of(pid, &usage) && usage.threads > 1)
		patcher->modules_with_threads = patcher->modules.last_serial;
	return result < 0 ? -1 : 0;
}

static void warn_of_refusals(struct patcher *patcher, const struct patch_plan *plan)
{
	struct refusals refusals = { 0 };
	struct error warning;

	for (size_t index = 0; index < plan->functions.count; index++) {
		const struct planned_patch *function = &plan->functions.items[index];

		if (strcmp(function->symbol->raw, "_dl_debug_state") == 0 && !function->has_patch) {
			error_format(
				&warning,
				"libraries that are opened later will not be patched, as %.300s cannot be; name them in LD_PRELOAD",
				plan->module->path);
			warnings_add(patcher->warnings, &warning);
		}
		if (function->is_chosen)
			refusals_add(&refusals, function->symbol, function->refusal);
	}
	if (refusals_describe(&refusals, plan->module, &warning))
		warnings_add(patcher->warnings, &warning);
}

static int send_patches(int connection, const struct patch_plan *plan, struct error *error)
{
	int descriptor = memfd_create("spanbpf-patches", MFD_CLOEXEC);
	FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
	size_t count = 0;
	int result = 0;

	if (file)
		fwrite(plan->generated, sizeof(struct module_patches), 1, file);
	for (size_t index = 0; file && index < plan->functions.count; index++)
		if (plan->functions.items[index].has_patch)
			count += fwrite(&plan->functions.items[index].patch, sizeof(struct patch),
					1, file);
	if (!file || fflush(file) != 0 || ferror(file))
		result = error_from_errno(error, "make a file of patches");
	else if (count || plan->generated[0].end)
		send_with_descriptor(connection, &(struct iovec){ &(char){ 0 }, 1 }, 1, descriptor,
				     MSG_DONTWAIT);
	if (file)
		fclose(file);
	else if (descriptor >= 0)
		close(descriptor);
	return result;
}

static int explain_failure(const struct module *module, int failure, struct error *error)
{
	if (failure == ERANGE)
		return error_set(
			error,
			"some functions of %.300s are left out, as they are not in its main segment of code; without --patch uprobes can time them",
			module->path);
	if (failure == EBUSY)
		return error_set(
			error,
			"some functions of %.300s are left out, as their code has been changed; end the debugger or tracer that did so",
			module->path);
	return error_set(
		error,
		"%.300s cannot be patched (%s), as where a policy forbids writable code; leave --patch out to use uprobes",
		module->path, strerror(failure));
}

static int answer(struct patcher *patcher, const struct visitor *visitor,
		  const struct patch_request *request, struct error *error)
{
	struct patch_plan plan = { .modules = &patcher->modules };
	int result;

	if (request->message == PATCH_NOT_ELECTED)
		return error_set(
			error,
			"a program cannot be patched, as one of its libraries has libspanbpf.a inside; link that with libspanbpf.so, or leave --patch out");
	if (read_modules(patcher, visitor->pid, request->message == PATCH_ASK_FIRST, error))
		return error_prefix(error, "process %d cannot be patched", visitor->pid);
	plan.module = modules_find(&patcher->modules, request->address);
	if (!plan.module)
		return 0;
	if (request->message == PATCH_FAILED)
		return explain_failure(plan.module, request->failure, error);
	plan.may_be_running =
		!plan.module->is_executable && plan.module->serial <= patcher->modules_with_threads;
	result = patch_plan_make(&plan, patcher->choice, patcher->matched, error) ||
		 send_patches(visitor->connection, &plan, error);
	if (result == 0)
		warn_of_refusals(patcher, &plan);
	patch_plan_release(&plan);
	return result ? -1 : 0;
}

void patcher_answer(struct patcher *patcher, const struct visitor *visitor,
		    const struct patch_request *request)
{
	struct error failure;

	if (answer(patcher, visitor, request, &failure) && !visitor_has_left(visitor))
		warnings_add(patcher->warnings, &failure);
}

int patcher_check_result(struct patcher *patcher, struct error *error)
{
	if (!patcher->modules.first)
		return error_set(
			error,
			"nothing was patched, as no program loaded spanbpf-patch.so; a static, set-user-ID or 32-bit one cannot, so leave --patch out to use uprobes");
	return function_search_explain(patcher->choice, &patcher->modules, patcher->matched, error);
}
