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
#include <zstd.h>

#define IN_MEMORY_BYTES_MAX (64ULL << 20)
/* Any larger section that is not DWARF is code, data or symbols. */
#define OTHER_SECTION_BYTES_MAX (1 << 20)
#define PIECE_BYTES (256 << 10)
#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

struct unpacking {
	int from, to;
	uint64_t written, written_max;
	z_stream zlib;
	ZSTD_DCtx *zstd;
	unsigned char input[PIECE_BYTES], output[PIECE_BYTES];
};

/* Returns false for a section that is left out of the copy. A `ch_type` of 0 is no compression. */
static bool measure(Elf *elf, int descriptor, Elf_Scn *section, GElf_Shdr *header, Elf64_Chdr *form)
{
	const char *name = elf_section_name(elf, section, header);

	if (!name || header->sh_type == SHT_NOBITS)
		return false;
	*form = (Elf64_Chdr){ .ch_size = header->sh_size };
	if (header->sh_flags & SHF_COMPRESSED)
		(void)!pread(descriptor, form, sizeof(*form), (off_t)header->sh_offset);
	return form->ch_size <=
	       (strstr(name, "debug_") ? SCRATCH_BYTES_MAX : OTHER_SECTION_BYTES_MAX);
}

static bool put(struct unpacking *unpacking, const void *bytes, size_t size)
{
	unpacking->written += size;
	return unpacking->written <= unpacking->written_max &&
	       write(unpacking->to, bytes, size) == (ssize_t)size;
}

static bool put_from_zlib(struct unpacking *unpacking, size_t size)
{
	z_stream *stream = &unpacking->zlib;

	stream->next_in = unpacking->input;
	stream->avail_in = (unsigned int)size;
	do {
		int status;

		stream->next_out = unpacking->output;
		stream->avail_out = PIECE_BYTES;
		status = inflate(stream, Z_NO_FLUSH);
		if ((status < 0 && status != Z_BUF_ERROR) ||
		    !put(unpacking, unpacking->output, PIECE_BYTES - stream->avail_out))
			return false;
	} while (!stream->avail_out);
	return true;
}

static bool put_from_zstd(struct unpacking *unpacking, size_t size)
{
	ZSTD_inBuffer input = { unpacking->input, size, 0 };
	ZSTD_outBuffer output = { unpacking->output, PIECE_BYTES, 0 };

	do {
		output.pos = 0;
		if (ZSTD_isError(ZSTD_decompressStream(unpacking->zstd, &output, &input)) ||
		    !put(unpacking, output.dst, output.pos))
			return false;
	} while (input.pos < input.size || output.pos == output.size);
	return true;
}

/* Leaves the header as it is to be in the copy. */
static bool copy_section(struct unpacking *unpacking, GElf_Shdr *header, const Elf64_Chdr *form)
{
	bool works = put(unpacking, &(uint64_t){ 0 }, -unpacking->written % sizeof(uint64_t)) &&
		     inflateReset(&unpacking->zlib) == Z_OK;
	uint64_t start = unpacking->written;

	for (uint64_t done = form->ch_type ? sizeof(*form) : 0; works && done < header->sh_size;
	     done += PIECE_BYTES) {
		size_t piece =
			header->sh_size - done < PIECE_BYTES ? header->sh_size - done : PIECE_BYTES;

		works = pread(unpacking->from, unpacking->input, piece,
			      (off_t)(header->sh_offset + done)) == (ssize_t)piece &&
			(!form->ch_type ? put(unpacking, unpacking->input, piece)
			 : form->ch_type == COMPRESSED_BY_ZSTD ? put_from_zstd(unpacking, piece)
							       : put_from_zlib(unpacking, piece));
	}
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	header->sh_offset = start;
	header->sh_size = unpacking->written - start;
	return works;
}

static bool copy_file(struct unpacking *unpacking, Elf *elf, GElf_Ehdr *start)
{
	GElf_Shdr *headers = calloc(start->e_shnum, sizeof(*headers));
	bool works = headers && put(unpacking, start, sizeof(*start));
	Elf64_Chdr form;

	for (size_t index = 1; works && index < start->e_shnum; index++)
		if (measure(elf, unpacking->from, elf_getscn(elf, index), &headers[index], &form))
			works = copy_section(unpacking, &headers[index], &form);
		else
			headers[index] = (GElf_Shdr){ .sh_type = SHT_NOBITS };
	works = works && put(unpacking, &(uint64_t){ 0 }, -unpacking->written % sizeof(uint64_t));
	start->e_shoff = unpacking->written;
	start->e_phnum = 0;
	start->e_phoff = 0;
	works = works && put(unpacking, headers, start->e_shnum * sizeof(*headers)) &&
		lseek(unpacking->to, 0, SEEK_SET) == 0 &&
		write(unpacking->to, start, sizeof(*start)) == sizeof(*start);
	free(headers);
	return works;
}

/* Returns the size that a copy may have. */
static uint64_t survey(Elf *elf, int descriptor, bool *needs_copy)
{
	uint64_t all_bytes = sizeof(GElf_Ehdr) + sizeof(GElf_Shdr) + sizeof(uint64_t),
		 unpacked_bytes = 0;
	GElf_Shdr header;
	Elf64_Chdr form;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		all_bytes += sizeof(header) + sizeof(uint64_t);
		if (!measure(elf, descriptor, section, &header, &form))
			continue;
		all_bytes += form.ch_size;
		unpacked_bytes += form.ch_type ? form.ch_size : 0;
		*needs_copy |=
			form.ch_type == COMPRESSED_BY_ZSTD || unpacked_bytes > IN_MEMORY_BYTES_MAX;
	}
	return all_bytes;
}

static int make_copy(Elf *elf, int descriptor, uint64_t bytes)
{
	struct unpacking *unpacking = calloc(1, sizeof(*unpacking));
	char path[sizeof(SCRATCH_PATH) + 24];
	GElf_Ehdr start;
	int copy;

	if (!unpacking)
		return -1;
	snprintf(path, sizeof(path), SCRATCH_PATH "%" PRIu64, bytes);
	copy = unpacking->to = open(path, O_RDWR | O_CLOEXEC);
	unpacking->from = descriptor;
	unpacking->written_max = bytes;
	unpacking->zstd = ZSTD_createDCtx();
	if (copy >= 0 &&
	    !(unpacking->zstd && inflateInit(&unpacking->zlib) == Z_OK &&
	      gelf_getehdr(elf, &start) && start.e_shnum && copy_file(unpacking, elf, &start))) {
		close(copy);
		copy = -1;
	}
	inflateEnd(&unpacking->zlib);
	ZSTD_freeDCtx(unpacking->zstd);
	free(unpacking);
	return copy;
}

static int unpack(int descriptor, const char *const *endings, bool needs_copy)
{
	Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
	uint64_t bytes;
	int copy;

	elf_keep_debug_sections(elf, endings);
	bytes = survey(elf, descriptor, &needs_copy);
	copy = needs_copy ? make_copy(elf, descriptor, bytes) : -1;
	elf_end(elf);
	return copy;
}

int unpack_sections(int descriptor, const char *const *endings)
{
	return unpack(descriptor, endings, true);
}

int unpack_if_needed(int descriptor, const char *const *endings)
{
	int copy = unpack(descriptor, endings, false);

	if (copy < 0)
		return descriptor;
	close(descriptor);
	return copy;
}
