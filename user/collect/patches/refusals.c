/* SPDX-License-Identifier: MIT */
#include "collect/patches/refusals.h"

#include "code/files/demangle.h"

#include <stdlib.h>
#include <string.h>

void refusals_add(struct refusals *refusals, const struct symbol *symbol, const char *reason)
{
	if (reason && strcmp(symbol->raw, "_start") != 0 && !refusals->count++) {
		refusals->example = symbol;
		refusals->reason = reason;
	}
}

bool refusals_describe(const struct refusals *refusals, const struct module *module,
		       struct error *warning)
{
	char *name = refusals->count ? demangle_short(refusals->example->raw) : NULL;

	if (refusals->count)
		error_format(
			warning,
			"%zu of the functions in %.300s cannot be patched safely and are left out, such as %.200s: %s; `spanbpf list` with the same --func and --patch names them all, and --unpatched in place of --patch times them with uprobes",
			refusals->count, module->path, name ? name : refusals->example->raw,
			refusals->reason);
	free(name);
	return refusals->count;
}
