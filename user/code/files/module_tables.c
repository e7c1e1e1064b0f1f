/* SPDX-License-Identifier: MIT */
#include "code/files/module_tables.h"

#include "code/files/debug_file.h"
#include "code/files/demangle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void warn(struct modules *modules, const struct module *module, struct error *cause)
{
	error_format_prefix(cause, "the functions of %.400s have no names", module->path);
	warnings_add(modules->warnings, cause);
}

static bool find_bias_of_moved(struct module *module)
{
	const struct segment *segments = module->file.headers->segments;

	module->bias = module->identity.base - (segments[0].address - segments[0].offset);
	for (const struct segment *each = segments; each < segments + module->file.segment_count;
	     each++)
		if (each->is_code && each->address + each->bytes > module->start - module->bias &&
		    each->address < module->end - module->bias)
			return true;
	return false;
}

/* The bias comes from the segment that the module's mapping shows. */
static bool find_bias(struct module *module)
{
	uint64_t first = module->start - module->identity.base,
		 last = module->end - module->identity.base;

	for (size_t index = 0; index < module->file.segment_count; index++) {
		const struct segment *segment = &module->file.headers->segments[index];

		if (segment->is_code && segment->offset + segment->bytes > first &&
		    segment->offset < last) {
			module->bias = module->identity.base + segment->offset - segment->address;
			return true;
		}
	}
	return false;
}

bool module_has_headers(struct modules *modules, struct module *module)
{
	struct helper *helper = &modules->helper;
	struct helper_answer answer;
	struct error cause;

	if (module->tried_headers)
		return module->file.headers != NULL;
	module->tried_headers = true;
	if (helper_read_table(helper, REQUEST_HEADERS, module->file.descriptor, &answer, &cause)) {
		/* A JIT compiler maps files that are not ELF, and that is worth no warning. */
		if (!answer.is_not_code)
			warn(modules, module, &cause);
	} else if (!code_file_take_table(&module->file, answer)) {
		helper_reject(helper, &cause);
		warn(modules, module, &cause);
	} else if (!(module->is_moved ? find_bias_of_moved(module) : find_bias(module))) {
		code_file_release(&module->file);
	}
	return module->file.headers != NULL;
}

static int read_table(struct modules *modules, struct module *module, enum request_kind kind,
		      int file, struct symbols *symbols, struct error *error)
{
	struct helper_request request = { .kind = kind,
					  .file = file,
					  .answer_bytes_max = ((size_t)HELPER_TABLES_MIB << 20) -
							      modules->table_bytes };
	struct helper_answer answer;
	int result;

	if (helper_ask(&modules->helper, &request, &answer, error))
		return -1;
	result = symbols_take_table(symbols, &module->file, answer, error);
	modules->table_bytes += kind == REQUEST_SYMBOLS ? symbols->table_bytes : 0;
	return result > 0 ? 0 : result < 0 ? -1 : helper_reject(&modules->helper, error);
}

int module_open_debug_file(struct modules *modules, const struct module *module,
			   enum file_flag wanted)
{
	return module->file.headers->flags & wanted
		       ? -1
		       : debug_file_open(&module->file, module->path, modules->root, wanted,
					 &modules->helper);
}

static int read_symbols(struct modules *modules, struct module *module, enum request_kind kind,
			struct symbols *symbols, struct error *error)
{
	int debug_file = module_open_debug_file(modules, module, FILE_HAS_SYMBOL_TABLE);
	int result =
		read_table(modules, module, kind,
			   debug_file >= 0 ? debug_file : module->file.descriptor, symbols, error);

	if (debug_file >= 0)
		close(debug_file);
	return result;
}

const struct symbol *module_find_label(struct modules *modules, struct module *module,
				       uint64_t address)
{
	const struct symbol *label;
	struct error cause;

	if (!module->tried_labels) {
		int debug_file = module_open_debug_file(modules, module, FILE_HAS_SYMBOL_TABLE);

		module->tried_labels = true;
		if (read_table(modules, module, REQUEST_LABELS, module->file.descriptor,
			       &module->labels[0], &cause) ||
		    (debug_file >= 0 && read_table(modules, module, REQUEST_LABELS, debug_file,
						   &module->labels[1], &cause)))
			warn(modules, module, &cause);
		if (debug_file >= 0)
			close(debug_file);
	}
	label = symbols_find(&module->labels[0], address);
	return label ? label : symbols_find(&module->labels[1], address);
}

const struct symbols *module_symbols(struct modules *modules, struct module *module)
{
	struct error cause;

	if (!module->tried_symbols && module_has_headers(modules, module) &&
	    read_symbols(modules, module, REQUEST_SYMBOLS, &module->symbols, &cause))
		warn(modules, module, &cause);
	module->tried_symbols = true;
	return module->symbols.table ? &module->symbols : NULL;
}

int module_read_variables(struct modules *modules, struct module *module, struct symbols *variables,
			  struct error *error)
{
	return read_symbols(modules, module, REQUEST_VARIABLES, variables, error);
}

struct code_name module_name(struct modules *modules, struct module *module, uint64_t address)
{
	const struct symbols *symbols = module_symbols(modules, module);
	struct code_name name = { module,
				  symbols ? symbols_find(symbols, address - module->bias) : NULL,
				  "" };
	char *text = name.symbol ? demangle_short(name.symbol->raw) : NULL;
	const char *slash = strrchr(module->path, '/');

	if (text)
		snprintf(name.text, sizeof(name.text), "%s", text);
	else
		snprintf(name.text, sizeof(name.text), "%.400s+0x%" PRIx64,
			 slash ? slash + 1 : module->path,
			 address - (module->file.headers ? module->bias : module->identity.base));
	free(text);
	return name;
}

struct code_name modules_name(struct modules *modules, uint64_t address)
{
	struct module *module = modules_find(modules, address);

	return module ? module_name(modules, module, address)
		      : (struct code_name){ .text = UNKNOWN_CODE };
}
