/* SPDX-License-Identifier: MIT */
#include "cli/commands/list_modules.h"

#include <fcntl.h>

int list_open_modules(const struct options *options, struct modules *modules, struct error *error)
{
	struct mapping_list mappings = { 0 };
	struct process_handle process;
	int result;

	if (!options->pid) {
		result = open(options->operands[0], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		return result < 0 ? error_from_errno(error, "read %s", options->operands[0])
				  : modules_add_file(modules, result, options->operands[0], error);
	}
	process_allow_many_descriptors();
	result = process_open(&process, options->pid, error) ||
				 mapping_list_require(&mappings, &process, error)
			 ? -1
			 : modules_refresh(modules, &process, &mappings, error);
	mapping_list_release(&mappings);
	process_close(&process);
	return result == 0
		       ? error_set(
				 error,
				 "no permission to read the code of process %d; run as root, with sudo",
				 options->pid)
	       : result < 0 ? -1
			    : 0;
}
