/* SPDX-License-Identifier: MIT */
#include "runtime/startup/notes.h"

#include <spanbpf/alloc_link.h>

#include <link.h>
#include <string.h>

struct note_search {
	uint32_t type;
	bool (*is_wanted)(void *slot);
	void *found;
};

static void search_notes(struct note_search *search, char *notes, size_t bytes, size_t alignment)
{
	size_t offset = 0;

	while (!search->found && offset + sizeof(ElfW(Nhdr)) <= bytes) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + offset);
		size_t content =
			(offset + sizeof(*note) + note->n_namesz + alignment - 1) & -alignment;

		offset = (content + note->n_descsz + alignment - 1) & -alignment;
		if (offset <= bytes && note->n_type == search->type &&
		    note->n_namesz == sizeof(NOTE_NAME) && note->n_descsz == sizeof(int32_t) &&
		    memcmp(note + 1, NOTE_NAME, sizeof(NOTE_NAME)) == 0) {
			char *slot = notes + content + *(const int32_t *)(notes + content);

			if (!search->is_wanted || search->is_wanted(slot))
				search->found = slot;
		}
	}
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
	struct note_search *search = context;

	(void)size;
	for (int index = 0; index < object->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[index];

		if (segment->p_type == PT_NOTE)
			search_notes(search, (char *)(object->dlpi_addr + segment->p_vaddr),
				     segment->p_memsz, segment->p_align == 8 ? 8 : 4);
	}
	return search->found != NULL;
}

void *spanbpf_find_note(uint32_t type, bool (*is_wanted)(void *slot))
{
	struct note_search search = { type, is_wanted, NULL };

	dl_iterate_phdr(search_object, &search);
	return search.found;
}
