/* SPDX-License-Identifier: MIT */
/*
 * Moves from a frame to its caller's where no unwind table says how: in hand-written assembly, a
 * JIT compiler's code, the PLT of some linkers, and the return from a signal handler. A step is
 * taken only if the instructions bear it out. bare_step_x86.c and bare_step_arm64.c each have these
 * functions.
 */
#ifndef SPANBPF_ELF_HELPER_STACKS_BARE_STEP_H
#define SPANBPF_ELF_HELPER_STACKS_BARE_STEP_H

#include "elf_helper/stacks/code_map.h"
#include "elf_helper/stacks/frame.h"

/* Whether the address is in a file's code, just after a call. */
bool is_return_address(struct code_map *map, uint64_t address);
/* Whether the code at the address returns from a signal handler. */
bool is_signal_return(struct code_map *map, uint64_t address);
enum step_result signal_step(struct frame *frame);
enum step_result bare_step(struct frame *frame, struct code_map *map);

#endif
