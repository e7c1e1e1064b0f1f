/* SPDX-License-Identifier: MIT */
#include "code/elf_file.h"

#include "base/array.h"
#include "code/ration.h"

#include <stdlib.h>
#include <string.h>

#define NOTE_OWNER "stapsdt"
#define NOTE_PROBE 3

static const char *const probe_names[PROBE_KINDS] = { "count", "enter", "leave", "slow" };

static int read_loads(struct elf_file *file, struct error *error)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!file->elf || !gelf_getehdr(file->elf, &header))
		return error_set(error,
				 "not an ELF file; give the executable or shared library itself");
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_set(
			error,
			"not a 64-bit little-endian file; spanbpf supports x86-64 and aarch64");
	for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (array_reserve(file->loads, file->load_capacity, file->load_count + 1, error))
			return -1;
		file->loads[file->load_count++] = segment;
	}
	return file->load_count
		       ? 0
		       : error_set(
				 error,
				 "nothing in it is loaded; give the linked executable or shared library");
}

int elf_file_too_large(struct error *error)
{
	return error_set(error, "its tables take over %d MiB; link it again, or split it",
			 RATION_FILE_MIB);
}

int elf_file_open(struct elf_file *file, int descriptor, struct error *error)
{
	struct ration ration = { 0 };
	int result;

	elf_version(EV_CURRENT);
	ration_begin(&ration, RATION_FILE_MIB);
	/* Read, not mapped: a file that is cut while it is mapped would raise SIGBUS. */
	*file = (struct elf_file){ .descriptor = descriptor,
				   .elf = elf_begin(descriptor, ELF_C_READ, NULL) };
	result = read_loads(file, error);
	if (ration_end(&ration) && result)
		result = elf_file_too_large(error);
	if (result)
		elf_file_close(file);
	return result;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->loads);
	*file = (struct elf_file){ .descriptor = -1 };
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	for (size_t index = 0; index < file->load_count; index++) {
		const GElf_Phdr *load = &file->loads[index];

		if (address - load->p_vaddr < load->p_filesz) {
			*offset = address - load->p_vaddr + load->p_offset;
			return true;
		}
	}
	return false;
}

const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(section, header))
		return NULL;
	return elf_strptr(elf, names, header->sh_name);
}

/* A note holds the probe's, the base's and the semaphore's address, then provider and name. */
static unsigned int read_probe(const struct elf_file *file, const char *note, size_t bytes,
			       struct probe_offsets *places)
{
	uint64_t addresses[3];
	const size_t name_offset = sizeof(addresses) + sizeof(PROBE_PROVIDER);

	if (bytes <= name_offset ||
	    memcmp(note + sizeof(addresses), PROBE_PROVIDER, sizeof(PROBE_PROVIDER)) != 0)
		return 0;
	memcpy(addresses, note, sizeof(addresses));
	for (int probe = 0; probe < PROBE_KINDS; probe++)
		if (strncmp(note + name_offset, probe_names[probe], bytes - name_offset) == 0 &&
		    elf_file_offset(file, addresses[0], &places->code[probe]) &&
		    elf_file_offset(file, addresses[2], &places->semaphore[probe]))
			return 1U << probe;
	return 0;
}

static unsigned int read_notes(const struct elf_file *file, Elf_Data *data,
			       struct probe_offsets *places)
{
	size_t offset = 0, owner, content;
	unsigned int found = 0;
	GElf_Nhdr note;

	while (data && (offset = gelf_getnote(data, offset, &note, &owner, &content)))
		if (note.n_type == NOTE_PROBE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp((char *)data->d_buf + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			found |= read_probe(file, (char *)data->d_buf + content, note.n_descsz,
					    places);
	return found;
}

int elf_find_probes(int descriptor, struct probe_offsets *places, struct error *error)
{
	const uint64_t note_bytes_max = 64 << 20;
	struct ration ration = { 0 };
	unsigned int found = 0;
	struct elf_file file;
	GElf_Shdr header;

	if (elf_file_open(&file, descriptor, error))
		return -1;
	ration_begin(&ration, RATION_FILE_MIB);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file.elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    header.sh_size <= note_bytes_max)
			found |= read_notes(&file, elf_getdata(section, NULL), places);
	ration_end(&ration);
	elf_file_close(&file);
	return found == (1U << PROBE_KINDS) - 1;
}
