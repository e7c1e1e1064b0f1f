/* SPDX-License-Identifier: MIT */
#include "code/probes/file_scan.h"

#include <stdlib.h>
#include <unistd.h>

#define SCAN_BYTES (1 << 20)

int file_scan(const struct code_file *file, piece_visitor *visit, void *context,
	      struct error *error)
{
	const struct segment *segments = file->headers->segments;
	uint8_t *bytes = calloc(1, SCAN_BYTES + SCAN_OVERLAP_BYTES);

	if (!bytes)
		return error_no_memory(error);
	for (const struct segment *load = segments; load < segments + file->segment_count; load++) {
		for (uint64_t done = 0; done < load->bytes; done += SCAN_BYTES) {
			size_t starts =
				load->bytes - done < SCAN_BYTES ? load->bytes - done : SCAN_BYTES;
			ssize_t got = pread(file->descriptor, bytes, starts + SCAN_OVERLAP_BYTES,
					    (off_t)(load->offset + done));

			if (got < (ssize_t)starts)
				break;
			visit(&(struct file_piece){ bytes, starts, (size_t)got,
						    load->address + done, load->is_code },
			      context);
		}
	}
	free(bytes);
	return 0;
}
