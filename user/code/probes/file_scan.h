/* SPDX-License-Identifier: MIT */
/* Reads all that a file loads, a piece at a time, for a search for references to its functions. */
#ifndef SPANBPF_CODE_PROBES_FILE_SCAN_H
#define SPANBPF_CODE_PROBES_FILE_SCAN_H

#include "code/files/code_file.h"

#include <stdbool.h>

/* The buffer has this many bytes after a piece, for a word or an instruction that starts in it. */
#define SCAN_OVERLAP_BYTES 8

struct file_piece {
	const uint8_t *bytes;
	size_t starts; /* the bytes that are the piece's own */
	size_t length; /* those that were read, which go on into the next piece */
	uint64_t address;
	bool is_code;
};

typedef void piece_visitor(const struct file_piece *piece, void *context);

/* The rest of a segment that the file lacks is passed over. */
int file_scan(const struct code_file *file, piece_visitor *visit, void *context,
	      struct error *error);

#endif
