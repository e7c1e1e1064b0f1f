/* SPDX-License-Identifier: MIT */
#include "cli/commands/list_modules.h"

#include <fcntl.h>

int list_open_modules(const struct options *options, struct modules *modules, struct error *error)
{
	int result;

	if (!options->pid) {
		result = open(options->operands[0], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		return result < 0 ? error_from_errno(error, "read %s", options->operands[0])
				  : modules_add_file(modules, result, options->operands[0], error);
	}
	process_allow_many_descriptors();
	result = modules_refresh_by_pid(modules, options->pid, error);
	return result == 0
		       ? error_set(
				 error,
				 "no permission to read the code of process %d; run as root, with sudo",
				 options->pid)
	       : result < 0 ? -1
			    : 0;
}
