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
#include "collect/context.h"
#include "collect/tracee/runtime_file.h"

struct tracee;

/* Opens the program that the process runs now, with its runtime if it has one. */
struct tracee *tracee_open(const struct process_id *id, struct session_context *context,
			   struct error *error);
void tracee_free(struct tracee *tracee);

pid_t tracee_pid(const struct tracee *tracee);
const struct process_handle *tracee_process(const struct tracee *tracee);
/* Both are NULL until a runtime has been found. */
struct arena_file *tracee_arena(struct tracee *tracee);
const struct runtime_file *tracee_runtime_file(const struct tracee *tracee);
/* The clock that its runtime reads. */
enum span_clock tracee_clock(const struct tracee *tracee);

/*
 * Opens the program's modules, once it is certain that the program will be profiled. With
 * `follow`, each tracee_refresh looks for modules that have been loaded or unloaded.
 */
int tracee_open_code(struct tracee *tracee, bool follow, struct error *error);
struct modules *tracee_modules(struct tracee *tracee);
/* Names an address that a hook has recorded. From then on the program's modules are followed. */
struct code_name tracee_name_function(struct tracee *tracee, uint64_t address);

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

/* Whether a program with no runtime has loaded code since tracee_find_runtime last looked. */
bool tracee_may_have_new_runtime(const struct tracee *tracee);
/* Returns 1 if the program has a runtime now, 0 if it has none, or -1. */
int tracee_find_runtime(struct tracee *tracee, struct error *error);

#endif
