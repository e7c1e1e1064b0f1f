/* SPDX-License-Identifier: MIT */
/*
 * Another process, as /proc shows it.
 *
 * A PID can be reused, so the code that first learns of a process pins it with a `struct
 * process_id`, and hands that down in place of the PID. A `struct process_handle` adds what is
 * needed to look into one program of that process. An exec starts a new program, which needs a new
 * handle.
 */
#ifndef SPANBPF_OS_PROCESS_H
#define SPANBPF_OS_PROCESS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_id {
	pid_t pid;
	int pidfd; /* becomes readable when the process has ended */
};

struct process_handle {
	pid_t pid;
	int pidfd;
	pid_t tid;     /* a live thread; the main thread may have exited before the others */
	int directory; /* /proc/TID of that thread */
	int memory;    /* /proc/TID/mem, which stays with the program that ran when it was opened */
	/* Yama keeps `mem` from the loader. `memory` is then `maps`, which also ends with the
	 * program. */
	bool is_unreadable;
	char command[64];
};

/* Fails, with the remedy, unless the PID is a running program that the loader may look into. */
int process_id_open(struct process_id *id, pid_t pid, struct error *error);
/* Fails only if there is no such process. */
int process_id_pin(struct process_id *id, pid_t pid, struct error *error);
/* Safe after either of those has failed. */
void process_id_close(struct process_id *id);
bool process_pidfd_has_ended(int pidfd);
/* Returns 0 if the process has gone. */
double process_age_seconds(const struct process_id *id);

/* Opens the program that the process runs now. The handle has its own copy of the pidfd. */
int process_open_id(struct process_handle *process, const struct process_id *id,
		    struct error *error);
/* The same for a caller that has only a PID, and looks at the process only once. */
int process_open(struct process_handle *process, pid_t pid, struct error *error);
/* Safe after a failed open. */
void process_close(struct process_handle *process);

bool process_has_ended(const struct process_handle *process);
/* Returns false in seccomp's strict mode, where reading the cycle counter kills a process. */
bool process_may_read_clock(const struct process_handle *process);
/* Returns false once the handle's program is gone, by exit or by exec. */
bool process_has_memory(const struct process_handle *process);
bool process_thread_is_alive(const struct process_handle *process);
/* Moves `tid` and `directory` to a thread that is alive. Returns false if there is none. */
bool process_find_thread(struct process_handle *process);

/* Returns how many bytes could be read, 0 if the program is gone, or -1 for an unmapped address. */
ssize_t process_read(const struct process_handle *process, uint64_t address, void *buffer,
		     size_t bytes);

/* Opens the same memory as `memory`, for writing. Returns -1 with errno on failure. */
int process_open_for_writing(const struct process_handle *process);
/* Returns 0 if the process has gone. */
pid_t process_parent_of(pid_t pid);
/* As wait gives it, for a process that has ended. It is 0 if the kernel no longer says. */
uint32_t process_exit_status(const struct process_id *id);

/* Raises the loader's own limit on descriptors, because each tracee takes several. */
void process_allow_many_descriptors(void);
/*
 * Call this before taking on one more process. It fails while few descriptors are left, so that the
 * work on the processes already taken on does not run out of them.
 */
int process_check_spare_descriptors(pid_t pid, struct error *error);

struct process_usage {
	int64_t cpu_nanos, resident_bytes, threads;
};

bool process_usage_of(pid_t pid, struct process_usage *usage);

#endif
