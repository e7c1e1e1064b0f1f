/* SPDX-License-Identifier: MIT */
/* Finds the file of code that a program has copied to huge pages. The copy has the addresses of
 * the code that it replaced, so the rest of the file is still mapped around it. */
#ifndef SPANBPF_CODE_FILES_MOVED_CODE_H
#define SPANBPF_CODE_FILES_MOVED_CODE_H

#include "os/process_mappings.h"

struct code_mapping {
	struct mapping shown; /* for moved code, the offset is from the start of the file's first
				 segment */
	const struct mapping *of_file; /* one through which the file can be opened */
	bool is_moved;
};

/* The result is only a guess, which the file's headers must confirm. */
struct code_mapping moved_code_trace(const struct mapping_list *mappings, size_t index);

#endif
