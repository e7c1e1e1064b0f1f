/* SPDX-License-Identifier: MIT */
#include "os/own_code.h"

#include <fcntl.h>
#include <link.h>

int own_code_open(struct error *error)
{
	int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	return file < 0 ? error_from_errno(error, "open /proc/self/exe") : file;
}

/* The dynamic linker shows the executable first, so this stops after one object. */
static int convert(struct dl_phdr_info *object, size_t size, void *context)
{
	uint64_t *position = context, address = *position - object->dlpi_addr;

	(void)size;
	for (const Elf64_Phdr *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*position = address - segment->p_vaddr + segment->p_offset;
	return 1;
}

uint64_t own_code_offset(uintptr_t address)
{
	uint64_t position = address;

	dl_iterate_phdr(convert, &position);
	return position;
}
