/* SPDX-License-Identifier: MIT */
#include "code/usdt/usdt_sites.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

int usdt_sites_take_table(struct usdt_sites *sites, struct helper_answer answer,
			  struct error *error)
{
	const char *next = answer.bytes;

	sites->table = answer.bytes;
	for (size_t left = answer.size; left;) {
		struct usdt_record record;
		const char *texts[3];

		if (left < sizeof(record))
			return 0;
		memcpy(&record, next, sizeof(record));
		next += sizeof(record);
		left -= sizeof(record);
		for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
			size_t length = strnlen(next, left);

			if (length == left)
				return 0;
			texts[index] = next;
			next += length + 1;
			left -= length + 1;
		}
		if (array_reserve(sites->items, sites->capacity, sites->count + 1, error))
			return -1;
		sites->items[sites->count++] = (struct usdt_site){ record.address, record.semaphore,
								   texts[0], texts[1], texts[2] };
	}
	return 1;
}

int usdt_sites_read(struct usdt_sites *sites, struct modules *modules, struct module *module,
		    struct error *error)
{
	struct helper_answer answer;
	struct error warning;
	int result;

	if (module->path[0] == '[' || !module_has_headers(modules, module))
		return 0;
	if (helper_read_table(&modules->helper, REQUEST_USDT, module->file.descriptor, &answer,
			      &warning) == 0) {
		result = usdt_sites_take_table(sites, answer, error);
		if (result)
			return result < 0 ? -1 : 0;
		sites->count = 0;
		helper_reject(&modules->helper, &warning);
	}
	error_format_prefix(&warning, "the probes of %.400s cannot be read", module->path);
	warnings_add(modules->warnings, &warning);
	return 0;
}

void usdt_sites_release(struct usdt_sites *sites)
{
	free(sites->items);
	free(sites->table);
}

static bool is_spelled(const char *name, const char *text, const char *end)
{
	for (; text < end; text++) {
		if (*text == '-' && strncmp(name, "__", 2) == 0)
			name += 2;
		else if (*name++ != *text)
			return false;
	}
	return !*name;
}

bool usdt_site_is(const struct usdt_site *site, const char *text, size_t length)
{
	const char *colon = memchr(text, ':', length);

	return colon && is_spelled(site->provider, text, colon) &&
	       is_spelled(site->name, colon + 1, text + length);
}
