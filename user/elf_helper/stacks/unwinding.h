/* SPDX-License-Identifier: MIT */
/*
 * Turns copies of one program's stacks into return addresses, using the unwind tables of its files.
 */
#ifndef SPANBPF_ELF_HELPER_STACKS_UNWINDING_H
#define SPANBPF_ELF_HELPER_STACKS_UNWINDING_H

#include "elf_helper/files/answer.h"

struct unwinding;

/* Returns NULL if there is no memory. */
struct unwinding *unwinding_new(void);
/* Takes over the descriptor. A stack that reaches a file which cannot be read ends there. */
void unwinding_add(struct unwinding *unwinding, int descriptor, uint64_t bias);
/* The same for the debug file of the one that was added last, which may have its symbols and its
 * table. */
void unwinding_add_debug_file(struct unwinding *unwinding, int descriptor);
/* Closes all the files. */
void unwinding_forget(struct unwinding *unwinding);
/* Answers REQUEST_UNWIND. */
void unwinding_answer(struct unwinding *unwinding, const void *copies, size_t bytes, FILE *out);

#endif
