/* SPDX-License-Identifier: MIT */
#include "format/names.h"

#include <spanbpf/key.h>
#include <stdlib.h>

static int number_path(struct name_table *table, struct key_table *by_hash, size_t index,
		       const char *name, struct error *error)
{
	uint64_t hash = name_hash(name, strlen(name));
	size_t cursor = 0;
	uint32_t number;

	do
		number = key_table_next(by_hash, hash, &cursor);
	while (number && strcmp(table->names[number], name) != 0);
	table->numbers[index] = number ? number : (uint32_t)++table->count;
	table->names[table->numbers[index]] = name;
	return number ? 0 : key_table_add(by_hash, hash, table->numbers[index], error);
}

int name_table_build(struct name_table *table, const struct profile *profile, bool with_labels,
		     struct error *error)
{
	struct key_table by_hash = { 0 };
	int result;

	*table = (struct name_table){ calloc(profile->path_count, sizeof(uint32_t)),
				      calloc(profile->path_count, sizeof(char *)), 0 };
	result = table->numbers && table->names ? 0 : error_no_memory(error);
	for (size_t index = 1; result == 0 && index < profile->path_count; index++)
		if (!profile->paths[index].hidden)
			result = number_path(table, &by_hash, index,
					     with_labels || profile->paths[index].kind ==
								     PATH_SYSCALL
						     ? profile->paths[index].title
						     : profile->paths[index].name,
					     error);
	key_table_release(&by_hash);
	if (result)
		name_table_release(table);
	return result;
}

void name_table_release(struct name_table *table)
{
	free(table->numbers);
	free(table->names);
	*table = (struct name_table){ 0 };
}
