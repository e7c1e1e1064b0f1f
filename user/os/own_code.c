/* SPDX-License-Identifier: MIT */
#include "os/own_code.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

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

/* The environment may hold secrets, and under `run` it preloads libraries for the command. */
static char *kept_variable(void)
{
	char **variable = environ;

	while (*variable && strncmp(*variable, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) != 0)
		variable++;
	return *variable;
}

int own_code_spawn(pid_t *pid, const char *name, const char *argument, int socket)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int number;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	number = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	if (!number)
		number = posix_spawn_file_actions_addclosefrom_np(&actions, STDIN_FILENO + 1);
	if (!number)
		number = posix_spawn(pid, "/proc/self/exe", &actions, &attributes,
				     (char *[]){ (char *)name, (char *)argument, NULL },
				     (char *[]){ kept_variable(), NULL });
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return number;
}
