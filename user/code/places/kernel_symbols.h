/* SPDX-License-Identifier: MIT */
/* The names of the kernel's functions, from /proc/kallsyms. */
#ifndef SPANBPF_CODE_PLACES_KERNEL_SYMBOLS_H
#define SPANBPF_CODE_PLACES_KERNEL_SYMBOLS_H

#include "base/error.h"

#include <stdint.h>

struct kernel_symbols;

/* If the kernel hides its addresses, there is a warning and the table is empty. */
struct kernel_symbols *kernel_symbols_read(struct warnings *warnings, struct error *error);
void kernel_symbols_free(struct kernel_symbols *symbols);
/* Returns NULL if the address is in no known function. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);

#endif
