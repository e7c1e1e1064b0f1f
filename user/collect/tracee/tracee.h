/* SPDX-License-Identifier: MIT */
/*
 * A tracee is one program that is being profiled. It ends when its process exits or calls exec.
 *
 * This module is the one place that works out a program's identity: its PID, a thread that is
 * alive, its mappings, the code that it has loaded, and its runtime. Engines and causes are handed
 * a tracee, and keep their own state for it elsewhere.
 */
#ifndef SPANBPF_COLLECT_TRACEE_TRACEE_H
#define SPANBPF_COLLECT_TRACEE_TRACEE_H

#include "code/files/module_tables.h"
#include "collect/arena/arena_file.h"
#include "collect/arena/family_file.h"
#include "collect/context.h"
#include "collect/tracee/runtime_file.h"

struct tracee;

/* Opens the program that the process runs now, with its runtime if it has one. */
struct tracee *tracee_open(const struct process_id *id, struct session_context *context,
			   struct error *error);
/* A tracee is freed when its opener and all of its holders have dropped it. */
struct tracee *tracee_hold(struct tracee *tracee);
void tracee_drop(struct tracee *tracee);

pid_t tracee_pid(const struct tracee *tracee);
const struct process_handle *tracee_process(const struct tracee *tracee);
/* What any version of the runtime says of itself. */
struct runtime_facts {
	enum span_clock clock;
	uint32_t flags; /* enum arena_flag */
	uint64_t semaphores_address, top_offset, long_calls_offset;
};

/* Returns NULL until a runtime has been found. */
const struct runtime_facts *tracee_runtime(const struct tracee *tracee);
/* A runtime has one of these: an arena up to version 2, and a family since. The other is NULL. */
struct arena_file *tracee_arena(struct tracee *tracee);
struct family_file *tracee_family(struct tracee *tracee);
/* Opens the file with the runtime's USDT probes, if it is not open yet. Returns NULL on failure. */
struct runtime_file *tracee_runtime_file(struct tracee *tracee, struct error *error);

/* `tid` is the thread's id in its own namespace, and `top_address` is that of its spanbpf_top. */
typedef int thread_stack_visitor(uint32_t tid, uint64_t top_address, void *context,
				 struct error *error);
/* Visits each live thread that has a stack of open spans. */
int tracee_visit_stacks(struct tracee *tracee, thread_stack_visitor *visit, void *context,
			struct error *error);
/* The clock that its runtime reads. */
enum span_clock tracee_clock(const struct tracee *tracee);

enum code_need {
	CODE_UNUSED,  /* another tracee of its family names its functions */
	CODE_NAMED,   /* the modules are opened now, so that names can be found after an exit */
	CODE_FOLLOWED /* each tracee_refresh also looks for modules that have come or gone */
};

/* Call this once it is certain that the program will be profiled. */
int tracee_open_code(struct tracee *tracee, enum code_need need, struct error *error);
struct modules *tracee_modules(struct tracee *tracee);
/* Looks for new modules if none has the address. From then on the program's modules are followed.
 */
void tracee_expect_code(struct tracee *tracee, uint64_t address);
/* Does that, and names an address that a hook has recorded. */
struct code_name tracee_name_function(struct tracee *tracee, uint64_t address);

/* It keeps its meaning if other code takes the address, until the unloaded modules are forgotten.
 */
struct code_address {
	struct module *module; /* or NULL */
	uint64_t address;
};

struct code_address tracee_locate(const struct tracee *tracee, uint64_t address);
/* The session must have places. The result lasts until any tracee's places expire, and is NULL on
 * failure. */
const struct place *tracee_place(struct tracee *tracee, struct code_address code,
				 struct error *error);
/* Call this before each batch of stacks, since a JIT compiler may have made more code. */
void tracee_expire_places(struct tracee *tracee);

/*
 * Notices that the program has ended, moves on from a thread that has exited, and updates the
 * modules. Returns 1 if the program can be worked on, 0 if it has ended or is ending, or -1.
 */
int tracee_refresh(struct tracee *tracee, struct error *error);
bool tracee_has_ended(const struct tracee *tracee);
/* For code that finds the program's memory gone. */
void tracee_note_ended(struct tracee *tracee);
/* Whether the thread in use is exiting. Anything done to a tracee may fail for that reason. */
bool tracee_is_losing_thread(const struct tracee *tracee);

/*
 * Returns the closer for the tracee's uprobes, or NULL if they must be gone before the session goes
 * on. After an exec, for one, the old uprobes would fire in the new program.
 */
struct closer *tracee_closer(const struct tracee *tracee);

/* Whether a program with no runtime has loaded code since tracee_find_runtime last looked. */
bool tracee_may_have_new_runtime(const struct tracee *tracee);
/* Returns 1 if the program has a runtime now, 0 if it has none, or -1. */
int tracee_find_runtime(struct tracee *tracee, struct error *error);

#endif
