/* SPDX-License-Identifier: MIT */
#include "cli/inputs.h"

#include "cli/report.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int inputs_read(const char *path, struct read_request *request, struct error *error)
{
	bool standard = strcmp(path, "-") == 0;
	const char *name = standard ? "standard input" : path;
	int descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return error_from_errno(error, "read %s", name);
	if (read_windows(descriptor, request, error))
		return error_prefix(error, "%s", name);
	if (request->cut_line)
		report_note(
			"warning: %s is cut short at line %zu; using the %zu whole %s before that",
			name, request->cut_line, request->windows,
			request->windows == 1 ? "window" : "windows");
	return 0;
}
