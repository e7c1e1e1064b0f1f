/* SPDX-License-Identifier: MIT */
/* The span sites in an ELF file or in a process, found without running anything. */
#ifndef SPANBPF_CODE_FILES_SITES_H
#define SPANBPF_CODE_FILES_SITES_H

#include "code/helper/helper.h"
#include "os/process_mappings.h"

struct site {
	char *name, *file;
	uint32_t line;
	char *object; /* the executable or library */
};

/* A zeroed struct is an empty list. The list owns the text of its sites. */
struct site_list {
	struct site *sites;
	size_t count, capacity;
};

int sites_add_file(struct site_list *list, int descriptor, const char *object, struct error *error);
int sites_add_process(struct site_list *list, const struct process_handle *process,
		      struct error *error);
/* Checks and copies an answer to REQUEST_SITES. Returns 1, or 0 if it is malformed, or -1. */
int sites_add_table(struct site_list *list, const char *table, size_t bytes, const char *object,
		    struct error *error);
/* Sorts by object, file and line. The copies of a template or an inline function become one. */
void sites_sort(struct site_list *list);
void sites_release(struct site_list *list);

#endif
