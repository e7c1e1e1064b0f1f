/* SPDX-License-Identifier: MIT */
#include "code/files/code_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ELF counts the segments of an ordinary file in 16 bits. */
#define SEGMENTS_MAX 65535

bool code_file_take_table(struct code_file *file, struct helper_answer answer)
{
	struct header_table *table = answer.bytes;
	size_t segment_bytes = answer.size - sizeof(*table);

	if (answer.size <= sizeof(*table) || segment_bytes % sizeof(struct segment) ||
	    segment_bytes > SEGMENTS_MAX * sizeof(struct segment) ||
	    table->build_id_bytes > BUILD_ID_BYTES_MAX ||
	    !memchr(table->debug_link, '\0', sizeof(table->debug_link))) {
		free(table);
		return false;
	}
	/* Root opens this name, so it must not lead out of the directories that are searched. */
	if (strchr(table->debug_link, '/'))
		table->debug_link[0] = '\0';
	file->headers = table;
	file->segment_count = segment_bytes / sizeof(struct segment);
	return true;
}

int code_file_read(struct code_file *file, struct helper *helper, struct error *error)
{
	struct helper_answer answer;

	if (helper_read_table(helper, REQUEST_HEADERS, file->descriptor, &answer, error))
		return -1;
	return code_file_take_table(file, answer) ? 0 : helper_reject(helper, error);
}

void code_file_release(struct code_file *file)
{
	free(file->headers);
	file->headers = NULL;
	file->segment_count = 0;
}

struct build_id_text code_file_build_id(const struct code_file *file)
{
	struct build_id_text id = { "" };

	for (size_t index = 0; index < file->headers->build_id_bytes; index++)
		sprintf(id.text + 2 * index, "%02x", file->headers->build_id[index]);
	return id;
}

bool code_file_offset(const struct code_file *file, uint64_t address, uint64_t *offset)
{
	for (size_t index = 0; index < file->segment_count; index++) {
		const struct segment *segment = &file->headers->segments[index];

		if (address - segment->address < segment->bytes) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

static bool probes_are_in_file(int descriptor, const struct probe_offsets *offsets)
{
	struct stat status;
	bool inside = fstat(descriptor, &status) == 0;

	for (int probe = 0; inside && probe < PROBE_KINDS; probe++)
		inside = offsets->code[probe] < (uint64_t)status.st_size &&
			 offsets->semaphore[probe] < (uint64_t)status.st_size;
	return inside;
}

int code_file_find_probes(int descriptor, struct helper *helper, struct probe_offsets *offsets,
			  struct error *error)
{
	struct helper_answer answer;

	if (helper_read_table(helper, REQUEST_PROBES, descriptor, &answer, error))
		return -1;
	if (answer.size == sizeof(*offsets))
		memcpy(offsets, answer.bytes, sizeof(*offsets));
	free(answer.bytes);
	if (answer.size && answer.size != sizeof(*offsets))
		return helper_reject(helper, error);
	return answer.size && probes_are_in_file(descriptor, offsets);
}
