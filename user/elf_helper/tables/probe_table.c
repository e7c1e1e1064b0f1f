/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/probe_table.h"

#include "base/array.h"

#include <string.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_PROBE 3
#define NOTE_SECTION_BYTES_MAX (64 << 20)

static const char *const probe_names[PROBE_KINDS] = { "count", "enter", "leave", "slow" };

/* A note holds three addresses (the probe, the base and the semaphore), and then three texts. */
struct note {
	uint64_t addresses[3];
	const char *provider, *name, *operands;
};

typedef void note_visitor(const struct elf_file *file, const struct note *note, void *context);

static bool read_note(const char *bytes, size_t size, struct note *note)
{
	const char **texts[] = { &note->provider, &note->name, &note->operands };
	const char *end = bytes + size;

	if (size <= sizeof(note->addresses))
		return false;
	memcpy(note->addresses, bytes, sizeof(note->addresses));
	bytes += sizeof(note->addresses);
	for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
		const char *nul = memchr(bytes, '\0', (size_t)(end - bytes));

		if (!nul)
			return false;
		*texts[index] = bytes;
		bytes = nul + 1;
	}
	return true;
}

static void visit_notes(const struct elf_file *file, note_visitor *visit, void *context)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
						 header.sh_size <= NOTE_SECTION_BYTES_MAX
					 ? elf_getdata(section, NULL)
					 : NULL;
		size_t offset = 0, owner, content;
		struct note note;
		GElf_Nhdr entry;

		while (data && (offset = gelf_getnote(data, offset, &entry, &owner, &content)))
			if (entry.n_type == NOTE_PROBE && entry.n_namesz == sizeof(NOTE_OWNER) &&
			    memcmp((char *)data->d_buf + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) ==
				    0 &&
			    read_note((char *)data->d_buf + content, entry.n_descsz, &note))
				visit(file, &note, context);
	}
}

struct runtime_search {
	struct probe_offsets offsets;
	unsigned int found;
};

static void note_runtime_probe(const struct elf_file *file, const struct note *note, void *context)
{
	struct runtime_search *search = context;

	for (int probe = 0; strcmp(note->provider, PROBE_PROVIDER) == 0 && probe < PROBE_KINDS;
	     probe++)
		if (strcmp(note->name, probe_names[probe]) == 0 &&
		    elf_file_offset(file, note->addresses[0], &search->offsets.code[probe]) &&
		    elf_file_offset(file, note->addresses[2], &search->offsets.semaphore[probe]))
			search->found |= 1U << probe;
}

enum answer_status probe_table_write(const struct elf_file *file, FILE *out)
{
	struct runtime_search search = { 0 };
	size_t bytes;

	visit_notes(file, note_runtime_probe, &search);
	bytes = search.found == (1U << PROBE_KINDS) - 1 ? sizeof(search.offsets) : 0;
	answer_begin(out, ANSWER_OK, bytes);
	fwrite(&search.offsets, 1, bytes, out);
	return ANSWER_OK;
}

struct usdt_listing {
	struct blob_builder builder;
	uint64_t base; /* the address of the section .stapsdt.base, or 0 */
};

/* A tool that moves a file's addresses leaves the notes alone, and the base shows by how much. */
static void list_site(const struct elf_file *file, const struct note *note, void *context)
{
	struct usdt_listing *listing = context;
	uint64_t shift =
		listing->base && note->addresses[1] ? listing->base - note->addresses[1] : 0;
	struct usdt_record record = { note->addresses[0] + shift,
				      note->addresses[2] ? note->addresses[2] + shift : 0 };
	uint64_t offset;

	/* The linker leaves the note of a function that it has discarded, with no address. */
	if (strcmp(note->provider, PROBE_PROVIDER) == 0 || !note->addresses[0] ||
	    !elf_file_offset(file, record.address, &offset))
		return;
	blob_add(&listing->builder, &record, sizeof(record));
	blob_add(&listing->builder, note->provider,
		 (size_t)(note->operands - note->provider) + strlen(note->operands) + 1);
}

enum answer_status usdt_table_write(const struct elf_file *file, FILE *out)
{
	struct usdt_listing listing = { 0 };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_section_name(file->elf, section, &header);

		if (name && strcmp(name, ".stapsdt.base") == 0)
			listing.base = header.sh_addr;
	}
	visit_notes(file, list_site, &listing);
	return answer_from_builder(out, &listing.builder);
}
