/* SPDX-License-Identifier: MIT */
#include "elf_helper/tables/linker_slots.h"

#include "base/array.h"

#include <fnmatch.h>

struct slots {
	uint64_t addresses[32];
	size_t count;
};

static void note_import(const char *name, uint64_t slot, void *context)
{
	struct slots *slots = context;

	if (slots->count < ARRAY_LENGTH(slots->addresses) && name[0] == 'd' &&
	    fnmatch(LINKER_FUNCTIONS, name, FNM_EXTMATCH) == 0)
		slots->addresses[slots->count++] = slot;
}

enum answer_status linker_slots_write(const struct elf_file *file, FILE *out)
{
	struct slots slots = { 0 };

	elf_visit_imports(file->elf, note_import, &slots);
	answer_begin(out, ANSWER_OK, slots.count * sizeof(uint64_t));
	fwrite(slots.addresses, sizeof(uint64_t), slots.count, out);
	return ANSWER_OK;
}
