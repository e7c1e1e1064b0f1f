/* SPDX-License-Identifier: MIT */
/* A process's threads, and what each of them is doing. */
#ifndef SPANBPF_OS_PROCESS_THREADS_H
#define SPANBPF_OS_PROCESS_THREADS_H

#include "os/process.h"

#define PROCESS_THREAD_NAME_BYTES 16

struct thread_facts {
	pid_t tid;
	uint32_t own_tid; /* the id that the thread itself sees, which differs in a PID namespace */
	const char *name;
};

typedef void thread_visitor(const struct thread_facts *thread, void *context);
void process_visit_threads(const struct process_handle *process, thread_visitor *visit,
			   void *context);

/* Whether the thread is neither running nor waiting for a CPU. */
bool process_thread_is_asleep(const struct process_handle *process, pid_t tid);

struct thread_syscall {
	long number;	   /* negative unless the thread is asleep in a system call */
	uint64_t argument; /* the first */
	uint64_t stack_pointer, address;
};

struct thread_syscall process_thread_syscall(const struct process_handle *process, pid_t tid);

/* How long the thread has waited on run queues in all. Returns false if it has exited. */
bool process_thread_queued_nanos(pid_t tid, uint64_t *nanos);
/* The name is empty if the thread has exited. */
void process_thread_name(pid_t tid, char name[PROCESS_THREAD_NAME_BYTES]);

#endif
