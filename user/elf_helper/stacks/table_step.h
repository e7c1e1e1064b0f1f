/* SPDX-License-Identifier: MIT */
/* Moves from a frame to its caller's by a row of an unwind table. */
#ifndef SPANBPF_ELF_HELPER_STACKS_TABLE_STEP_H
#define SPANBPF_ELF_HELPER_STACKS_TABLE_STEP_H

#include "elf_helper/stacks/frame.h"

#include <elfutils/libdw.h>

enum step_result table_step(struct frame *frame, Dwarf_Frame *rules);

#endif
