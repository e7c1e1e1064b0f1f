/* SPDX-License-Identifier: MIT */
/* A program that loads and unloads many libraries. */
#include "subject.h"

#include <dlfcn.h>

/* Library N is the file LIBRARIES/N.so. */
static void *load(long number)
{
	char path[4096];
	void *library;

	snprintf(path, sizeof(path), "%s/%ld.so", getenv("LIBRARIES"), number);
	library = dlopen(path, RTLD_NOW);
	if (!library)
		abort();
	return library;
}

/* Loads each library at one checkpoint, and calls it once and unloads it at the next. */
static void in_turn(long count)
{
	for (long number = 0;; number = number + 1 < count ? number + 1 : 0) {
		void *library;

		checkpoint();
		library = load(number);
		checkpoint();
		((void (*)(void))dlsym(library, "plugin_run"))();
		dlclose(library);
	}
}

static void all_at_once(long count)
{
	for (long number = 0; number < count; number++)
		load(number);
	SPANBPF_SPAN("loaded");
	checkpoint();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "in_turn", in_turn },
		{ "all_at_once", all_at_once },
		{ NULL, NULL },
	};

	return run_scenario(scenarios, argc, argv);
}
