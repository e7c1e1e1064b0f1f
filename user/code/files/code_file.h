/* SPDX-License-Identifier: MIT */
/*
 * An executable or library as the loader knows it: a descriptor, and the helper's checked table of
 * its headers.
 */
#ifndef SPANBPF_CODE_FILES_CODE_FILE_H
#define SPANBPF_CODE_FILES_CODE_FILE_H

#include "code/helper/helper.h"

struct code_file {
	int descriptor;		      /* borrowed */
	struct header_table *headers; /* NULL until they have been read */
	size_t segment_count;	      /* at least 1, once they have */
};

/* Reads the headers of `file->descriptor`. */
int code_file_read(struct code_file *file, struct helper *helper, struct error *error);
/* Checks an answer to REQUEST_HEADERS. Takes over its bytes, or frees them and returns false. */
bool code_file_take_table(struct code_file *file, struct helper_answer answer);
void code_file_release(struct code_file *file);

struct build_id_text {
	char text[2 * BUILD_ID_BYTES_MAX + 1];
};

/* In hexadecimal. It is empty if the file has none. */
struct build_id_text code_file_build_id(const struct code_file *file);

/* Converts an address to an offset in the file. Returns false if no segment has the address. */
bool code_file_offset(const struct code_file *file, uint64_t address, uint64_t *offset);

/*
 * Returns 1 and fills `offsets` if the file holds a copy of the runtime, 0 if it does not, or -1.
 */
int code_file_find_probes(int descriptor, struct helper *helper, struct probe_offsets *offsets,
			  struct error *error);

#endif
