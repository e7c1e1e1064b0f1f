/* SPDX-License-Identifier: MIT */
#include "elf_helper/sources/unpacking.h"

#include "elf_helper/files/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define IN_MEMORY_BYTES_MAX (64ULL << 20)
/* Any larger section that is not DWARF is code, data or symbols. */
#define OTHER_SECTION_BYTES_MAX (1 << 20)
#define PIECE_BYTES (256 << 10)

struct unpacking {
	int from, to;
	uint64_t written;
	unsigned char input[PIECE_BYTES], output[PIECE_BYTES];
};

/* Returns false for a section that is left out of the copy. */
static bool measure(Elf *elf, int descriptor, Elf_Scn *section, GElf_Shdr *header, uint64_t *bytes)
{
	const char *name = elf_section_name(elf, section, header);
	Elf64_Chdr compression = { 0 };

	if (!name || header->sh_type == SHT_NOBITS)
		return false;
	if (header->sh_flags & SHF_COMPRESSED)
		(void)!pread(descriptor, &compression, sizeof(compression),
			     (off_t)header->sh_offset);
	*bytes = header->sh_flags & SHF_COMPRESSED ? compression.ch_size : header->sh_size;
	return *bytes <= (strstr(name, "debug_") ? SCRATCH_BYTES_MAX : OTHER_SECTION_BYTES_MAX);
}

static bool put(struct unpacking *unpacking, const void *bytes, size_t size)
{
	unpacking->written += size;
	return write(unpacking->to, bytes, size) == (ssize_t)size;
}

static bool put_inflated(struct unpacking *unpacking, z_stream *stream, uint64_t bytes_max)
{
	do {
		int status;

		stream->next_out = unpacking->output;
		stream->avail_out = PIECE_BYTES;
		status = inflate(stream, Z_NO_FLUSH);
		if ((status < 0 && status != Z_BUF_ERROR) || stream->total_out > bytes_max ||
		    !put(unpacking, unpacking->output, PIECE_BYTES - stream->avail_out))
			return false;
	} while (!stream->avail_out);
	return true;
}

/* Leaves the header as it is to be in the copy. */
static bool copy_section(struct unpacking *unpacking, GElf_Shdr *header, uint64_t bytes)
{
	bool is_compressed = header->sh_flags & SHF_COMPRESSED;
	z_stream stream = { 0 };
	bool works = put(unpacking, &(uint64_t){ 0 }, -unpacking->written % sizeof(uint64_t)) &&
		     inflateInit(&stream) == Z_OK;
	uint64_t start = unpacking->written;

	for (uint64_t done = is_compressed ? sizeof(Elf64_Chdr) : 0;
	     works && done < header->sh_size; done += PIECE_BYTES) {
		size_t piece =
			header->sh_size - done < PIECE_BYTES ? header->sh_size - done : PIECE_BYTES;

		stream.next_in = unpacking->input;
		stream.avail_in = (unsigned int)piece;
		works = pread(unpacking->from, unpacking->input, piece,
			      (off_t)(header->sh_offset + done)) == (ssize_t)piece &&
			(is_compressed ? put_inflated(unpacking, &stream, bytes)
				       : put(unpacking, unpacking->input, piece));
	}
	inflateEnd(&stream);
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	header->sh_offset = start;
	header->sh_size = unpacking->written - start;
	return works;
}

static bool copy_file(struct unpacking *unpacking, Elf *elf, GElf_Ehdr *start)
{
	GElf_Shdr *headers = calloc(start->e_shnum, sizeof(*headers));
	bool works = headers && put(unpacking, start, sizeof(*start));
	uint64_t bytes;

	for (size_t index = 1; works && index < start->e_shnum; index++)
		if (measure(elf, unpacking->from, elf_getscn(elf, index), &headers[index], &bytes))
			works = copy_section(unpacking, &headers[index], bytes);
		else
			headers[index].sh_type = SHT_NOBITS;
	works = works && put(unpacking, &(uint64_t){ 0 }, -unpacking->written % sizeof(uint64_t));
	start->e_shoff = unpacking->written;
	start->e_phnum = 0;
	start->e_phoff = 0;
	works = works && put(unpacking, headers, start->e_shnum * sizeof(*headers)) &&
		lseek(unpacking->to, 0, SEEK_SET) == 0 && put(unpacking, start, sizeof(*start));
	free(headers);
	return works;
}

/* Returns -1 if the file is better left as it is. */
static int open_scratch(Elf *elf, int descriptor)
{
	uint64_t bytes, all_bytes = 0, unpacked_bytes = 0;
	char path[sizeof(SCRATCH_PATH) + 24];
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (measure(elf, descriptor, section, &header, &bytes)) {
			all_bytes += bytes;
			unpacked_bytes += header.sh_flags & SHF_COMPRESSED ? bytes : 0;
		}
	snprintf(path, sizeof(path), SCRATCH_PATH "%" PRIu64, all_bytes);
	return unpacked_bytes > IN_MEMORY_BYTES_MAX ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

int unpack_if_large(int descriptor, const char *const *endings)
{
	Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
	struct unpacking *unpacking = NULL;
	GElf_Ehdr start;
	int copy = -1;
	bool works;

	elf_keep_debug_sections(elf, endings);
	if (gelf_getehdr(elf, &start) && start.e_shnum)
		copy = open_scratch(elf, descriptor);
	if (copy >= 0 && (unpacking = calloc(1, sizeof(*unpacking)))) {
		unpacking->from = descriptor;
		unpacking->to = copy;
	}
	works = unpacking && copy_file(unpacking, elf, &start);
	free(unpacking);
	elf_end(elf);
	if (copy >= 0)
		close(works ? descriptor : copy);
	return works ? copy : descriptor;
}
