/* SPDX-License-Identifier: MIT */
#include "code/symbol_stores/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

typedef void *begin_function(void);
/* A length of 0 means that the build id is in hexadecimal. */
typedef int find_function(void *client, const char *build_id, int length, char **path);
typedef void end_function(void *client);

bool debuginfod_is_configured(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

static int start(struct debuginfod *debuginfod, struct error *error)
{
	if (getuid() == 0 || geteuid() == 0)
		return error_set(
			error,
			"root does not use DEBUGINFOD_URLS; run this command as another user");
	debuginfod->library = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
	if (debuginfod->library)
		debuginfod->client =
			((begin_function *)dlsym(debuginfod->library, "debuginfod_begin"))();
	return debuginfod->client ? 0
				  : error_set(error, "DEBUGINFOD_URLS is not used, as " LIBRARY
						     " cannot be loaded; install libdebuginfod1");
}

int debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id)
{
	struct error warning;
	int file;

	if (!debuginfod->has_tried && debuginfod_is_configured() && start(debuginfod, &warning))
		warnings_add(debuginfod->warnings, &warning);
	debuginfod->has_tried = true;
	if (!debuginfod->client)
		return -1;
	file = ((find_function *)dlsym(debuginfod->library, "debuginfod_find_debuginfo"))(
		debuginfod->client, build_id, 0, NULL);
	if (file >= 0 || file == -ENOENT)
		return file >= 0 ? file : -1;
	error_format(&warning, "debuginfod gave no file (%s); check DEBUGINFOD_URLS",
		     strerror(-file));
	warnings_add(debuginfod->warnings, &warning);
	return -1;
}

void debuginfod_release(struct debuginfod *debuginfod)
{
	if (debuginfod->client)
		((end_function *)dlsym(debuginfod->library, "debuginfod_end"))(debuginfod->client);
	if (debuginfod->library)
		dlclose(debuginfod->library);
}
