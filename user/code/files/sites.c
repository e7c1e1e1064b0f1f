/* SPDX-License-Identifier: MIT */
#include "code/files/sites.h"

#include "base/array.h"
#include "os/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns what follows the string at `text`, or NULL if the string does not end before `end`. */
static const char *skip_string(const char *text, const char *end)
{
	const char *nul = text && text < end ? memchr(text, '\0', (size_t)(end - text)) : NULL;

	return nul ? nul + 1 : NULL;
}

int sites_add_table(struct site_list *list, const char *table, size_t bytes, const char *object,
		    struct error *error)
{
	for (const char *end = table + bytes; table < end;) {
		const char *name =
			(size_t)(end - table) > sizeof(uint32_t) ? table + sizeof(uint32_t) : NULL;
		const char *file = skip_string(name, end), *next = skip_string(file, end);
		struct site *site;

		if (!next)
			return 0;
		if (array_reserve(list->sites, list->capacity, list->count + 1, error))
			return -1;
		site = &list->sites[list->count++];
		*site = (struct site){ strdup(name), strdup(file), 0, strdup(object) };
		memcpy(&site->line, table, sizeof(site->line));
		if (!site->name || !site->file || !site->object)
			return error_no_memory(error);
		table = next;
	}
	return 1;
}

/* Returns 1, or 0 with the reason in `error` if the file is no executable or library, or -1. */
static int add_file(struct site_list *list, struct helper *helper, int descriptor,
		    const char *object, struct error *error)
{
	struct helper_answer answer;
	int result;

	if (helper_read_table(helper, REQUEST_SITES, descriptor, &answer, error))
		return answer.is_not_code ? 0 : -1;
	result = sites_add_table(list, answer.bytes, answer.size, object, error);
	free(answer.bytes);
	return result ? result : helper_reject(helper, error);
}

int sites_add_file(struct site_list *list, int descriptor, const char *object, struct error *error)
{
	struct helper helper = helper_for_tables(NULL);
	int result = add_file(list, &helper, descriptor, object, error);

	helper_stop(&helper);
	return result > 0 ? 0 : -1;
}

static int add_mapping(struct site_list *list, struct helper *helper,
		       const struct process_handle *process, const struct mapping *mapping,
		       struct error *error)
{
	int descriptor = process_open_mapping(process, mapping, O_RDONLY), result;

	if (descriptor < 0 && (errno == EPERM || errno == EACCES))
		return error_set(
			error,
			"no permission to read the files of process %d; run as root, or use `spanbpf list FILE`",
			process->pid);
	if (descriptor < 0)
		return 0;
	result = add_file(list, helper, descriptor, mapping->name, error);
	close(descriptor);
	return result < 0 ? error_prefix(error, "%s", mapping->name) : 0;
}

int sites_add_process(struct site_list *list, const struct process_handle *process,
		      struct error *error)
{
	struct helper helper = helper_for_tables(NULL);
	struct mapping_list mappings = { 0 };
	int result = mapping_list_require(&mappings, process, error);

	for (size_t index = 0; result == 0 && index < mappings.count; index++)
		if (mappings.items[index].executable && mappings.items[index].inode)
			result = add_mapping(list, &helper, process, &mappings.items[index], error);
	mapping_list_release(&mappings);
	helper_stop(&helper);
	return result;
}

static int compare_sites(const void *first, const void *second)
{
	const struct site *left = first, *right = second;
	int order = strcmp(left->object, right->object);

	order = order ? order : strcmp(left->file, right->file);
	order = order ? order : (left->line > right->line) - (left->line < right->line);
	return order ? order : strcmp(left->name, right->name);
}

static void site_release(struct site *site)
{
	free(site->name);
	free(site->file);
	free(site->object);
}

void sites_sort(struct site_list *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->sites, list->count, sizeof(struct site), compare_sites);
	for (size_t index = 1; index < list->count; index++) {
		if (compare_sites(&list->sites[kept - 1], &list->sites[index]) == 0)
			site_release(&list->sites[index]);
		else
			list->sites[kept++] = list->sites[index];
	}
	list->count = kept;
}

void sites_release(struct site_list *list)
{
	for (size_t index = 0; index < list->count; index++)
		site_release(&list->sites[index]);
	free(list->sites);
	*list = (struct site_list){ 0 };
}
