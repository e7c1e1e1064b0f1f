/* SPDX-License-Identifier: MIT */
/* Tells from the machine code whether a thread is spinning on a lock. */
#ifndef SPANBPF_CODE_PROBES_SPIN_LOOP_H
#define SPANBPF_CODE_PROBES_SPIN_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A loop that spins lies within this many bytes on each side of any of its instructions. */
#define SPIN_LOOP_REACH 64

/*
 * True if the instruction at `offset` is in a short loop that calls nothing and only another thread
 * can end: it has the CPU's hint for spinning, or it reads memory and changes nothing else.
 */
bool spin_loop_is_at(const uint8_t *code, size_t length, size_t offset);

#endif
