/* SPDX-License-Identifier: MIT */
#include "collect/counters/syscall_names.h"

#include "base/array.h"

#include <spanbpf/charges.h>
#include <stdio.h>
#include <sys/syscall.h>

static const char names[][SYSCALL_NAME_BYTES] = {
#include "syscall_names.inc"
};

static const char works[][SYSCALL_NAME_BYTES] = { NAME_MINOR_FAULT, NAME_MAJOR_FAULT,
						  NAME_RECLAIM };

void syscall_name(uint32_t code, char name[SYSCALL_NAME_BYTES])
{
	if (!code)
		name[0] = '\0';
	else if (code <= ARRAY_LENGTH(names) && names[code - 1][0])
		memcpy(name, names[code - 1], SYSCALL_NAME_BYTES);
	else if (code - KERNEL_MINOR_FAULT < ARRAY_LENGTH(works))
		memcpy(name, works[code - KERNEL_MINOR_FAULT], SYSCALL_NAME_BYTES);
	else
		snprintf(name, SYSCALL_NAME_BYTES, "syscall_%u", code - 1);
}

int syscall_descend(struct accumulator *accumulator, uint32_t *path, uint32_t code,
		    struct error *error)
{
	char name[SYSCALL_NAME_BYTES];

	if (!*path || !code)
		return 0;
	syscall_name(code, name);
	*path = accumulator_child(accumulator, *path, name, strlen(name), PATH_SYSCALL, error);
	return *path ? 0 : -1;
}
