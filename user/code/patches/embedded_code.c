/* SPDX-License-Identifier: MIT */
#include "code/patches/embedded_code.h"

#include <string.h>

#define V8_FUNCTION "_ZN2v87Isolate3New"
#define V8_BYTES_MIN (4 << 20)
#define V8_GENERATED "Builtins_"
/* V8 has over a megabyte of it, in one piece. */
#define STRETCH_BYTES_MIN (256 << 10)

static bool starts_with(const struct symbol *symbol, const char *start)
{
	return strncmp(symbol->raw, start, strlen(start)) == 0;
}

static bool has_v8(const struct symbols *symbols)
{
	for (size_t index = 0; index < symbols->count; index++)
		if (starts_with(&symbols->items[index], V8_FUNCTION))
			return true;
	return false;
}

/* Most builds have no names for the code, so any long stretch with no compiled function is taken
 * for it. */
void embedded_code_find(struct modules *modules, struct module *module,
			struct address_range ranges[GENERATED_RANGES_MAX])
{
	const struct symbols *symbols = module->end - module->start >= V8_BYTES_MIN
						? module_symbols(modules, module)
						: NULL;
	uint64_t start = module->start;
	size_t count = 0;

	if (!symbols || !has_v8(symbols))
		return;
	for (size_t index = 0; index <= symbols->count; index++) {
		const struct symbol *next = index < symbols->count ? &symbols->items[index] : NULL;
		uint64_t end = next ? module->bias + next->address : module->end;

		if (next && starts_with(next, V8_GENERATED))
			continue;
		if (end >= start + STRETCH_BYTES_MIN) {
			/* The last range takes in all that have no room. */
			if (count < GENERATED_RANGES_MAX)
				ranges[count++].start = start;
			ranges[count - 1].end = end;
		}
		if (next && end + next->size > start)
			start = end + next->size;
	}
}
