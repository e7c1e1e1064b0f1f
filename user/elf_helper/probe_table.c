/* SPDX-License-Identifier: MIT */
#include "elf_helper/probe_table.h"

#include <string.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_PROBE 3
#define NOTE_SECTION_BYTES_MAX (64 << 20)

static const char *const probe_names[PROBE_KINDS] = { "count", "enter", "leave", "slow" };

/*
 * A note holds three addresses (the probe, the base and the semaphore), and then the provider and
 * the name. Returns the probe's bit if it is one of the runtime's, and otherwise 0.
 */
static unsigned int read_probe(const struct elf_file *file, const char *note, size_t bytes,
			       struct probe_offsets *offsets)
{
	uint64_t addresses[3];
	const size_t name_offset = sizeof(addresses) + sizeof(PROBE_PROVIDER);

	if (bytes <= name_offset ||
	    memcmp(note + sizeof(addresses), PROBE_PROVIDER, sizeof(PROBE_PROVIDER)) != 0)
		return 0;
	memcpy(addresses, note, sizeof(addresses));
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if (strncmp(note + name_offset, probe_names[probe], bytes - name_offset) == 0 &&
		    elf_file_offset(file, addresses[0], &offsets->code[probe]) &&
		    elf_file_offset(file, addresses[2], &offsets->semaphore[probe]))
			return 1U << probe;
	return 0;
}

static unsigned int read_notes(const struct elf_file *file, Elf_Data *data,
			       struct probe_offsets *offsets)
{
	size_t offset = 0, owner, content;
	unsigned int found = 0;
	GElf_Nhdr note;

	while (data && (offset = gelf_getnote(data, offset, &note, &owner, &content)))
		if (note.n_type == NOTE_PROBE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp((char *)data->d_buf + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			found |= read_probe(file, (char *)data->d_buf + content, note.n_descsz,
					    offsets);
	return found;
}

enum answer_status probe_table_write(const struct elf_file *file, FILE *out)
{
	struct probe_offsets offsets = { 0 };
	unsigned int found = 0;
	GElf_Shdr header;
	size_t bytes;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    header.sh_size <= NOTE_SECTION_BYTES_MAX)
			found |= read_notes(file, elf_getdata(section, NULL), &offsets);
	bytes = found == (1U << PROBE_KINDS) - 1 ? sizeof(offsets) : 0;
	answer_begin(out, ANSWER_OK, bytes);
	fwrite(&offsets, 1, bytes, out);
	return ANSWER_OK;
}
