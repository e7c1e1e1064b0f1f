/* SPDX-License-Identifier: MIT */
/* Another process, through /proc. Every handle here stays with it even if its PID is reused. */
#ifndef SPANBPF_OS_PROCESS_H
#define SPANBPF_OS_PROCESS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_handle {
	pid_t pid;
	pid_t tid;     /* a thread that was alive; the first one may have exited */
	int pidfd;     /* readable once the process has ended */
	int directory; /* of that thread in /proc */
	int memory;    /* of the program that it ran when it was opened */
	char command[64];
};

struct mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	bool shared, executable;
	const char *name;
};

int process_open(struct process_handle *process, pid_t pid, struct error *error);
/* Safe after a failed process_open. */
void process_close(struct process_handle *process);

bool process_has_ended(const struct process_handle *process);
bool process_pidfd_has_ended(int pidfd);
/* False in seccomp's strict mode, where reading the cycle counter is a fault. */
bool process_may_read_clock(const struct process_handle *process);
/* False once the program that it ran when it was opened is gone, by exit or exec. */
bool process_has_memory(const struct process_handle *process);
bool process_thread_is_alive(const struct process_handle *process);
/* Moves `tid` and `directory` to a thread that is alive; false if there is none. */
bool process_find_thread(struct process_handle *process);
double process_age_seconds(const struct process_handle *process);

/* How many bytes could be read. 0 means that the program is gone, by exit or exec. */
ssize_t process_read(const struct process_handle *process, uint64_t address, void *buffer,
		     size_t bytes);

/* Stops at the first visit that returns other than 0, and returns that. */
typedef int mapping_visitor(const struct mapping *mapping, void *context, struct error *error);
int process_visit_mappings(const struct process_handle *process, mapping_visitor *visit,
			   void *context, struct error *error);
/* The regular file behind a mapping, even if deleted or in another mount namespace; or -1. */
int process_open_mapping(const struct process_handle *process, const struct mapping *mapping,
			 int flags);

struct thread_facts {
	pid_t tid;
	uint32_t own_tid; /* as the process itself knows it, which differs inside a PID namespace */
	const char *name;
};

/* Neither running nor waiting for a CPU. */
bool process_thread_is_asleep(const struct process_handle *process, pid_t tid);

struct thread_syscall {
	long number; /* negative if it is not asleep in one */
	uint64_t argument, stack_pointer, address;
};

struct thread_syscall process_thread_syscall(const struct process_handle *process, pid_t tid);

typedef void thread_visitor(const struct thread_facts *thread, void *context);
void process_visit_threads(const struct process_handle *process, thread_visitor *visit,
			   void *context);

#define PROCESS_THREAD_NAME_BYTES 16

/* Empty if it has exited. */
void process_thread_name(pid_t tid, char name[PROCESS_THREAD_NAME_BYTES]);

/* 0 if it cannot be told. */
pid_t process_parent_of(pid_t pid);

/* Raises the loader's own limit: each process that it attaches to takes a few. */
void process_allow_many_descriptors(void);

struct process_usage {
	int64_t cpu_nanos, resident_bytes, threads;
};

bool process_usage_of(pid_t pid, struct process_usage *usage);

#endif
