/* SPDX-License-Identifier: MIT */
#include "code/places/places.h"

#include "code/files/demangle.h"
#include "code/places/kernel_symbols.h"

#include <spanbpf/key.h>
#include <stdio.h>

#define PLACES_MAX 262144
#define OWN_HEADER "/spanbpf.h"

/* In keys, these stand where a module's file_id would. */
enum {
	KEY_NAME = 1,
	KEY_KERNEL
};

struct places {
	enum place_detail detail;
	struct warnings *warnings;
	struct dwarf_reader *dwarf;
	struct kernel_symbols *kernel; /* NULL until it is needed */
	KEYED_ARRAY(struct place *) known;
	KEYED_ARRAY(struct words *) modules; /* by file_id */
};

struct places *places_new(enum place_detail detail, struct dwarf_hooks hooks,
			  struct warnings *warnings, struct error *error)
{
	struct places *places = calloc(1, sizeof(*places));

	if (!places) {
		(void)error_no_memory(error);
		return NULL;
	}
	places->detail = detail;
	places->warnings = warnings;
	places->dwarf = dwarf_reader_new(hooks, warnings, error);
	if (places->dwarf)
		return places;
	free(places);
	return NULL;
}

static void forget(struct places *places)
{
	for (size_t index = 0; index < places->known.count; index++)
		place_free(places->known.items[index]);
	for (size_t index = 0; index < places->modules.count; index++)
		words_drop(places->modules.items[index]);
	keyed_array_release(&places->known);
	keyed_array_release(&places->modules);
}

void places_free(struct places *places)
{
	if (!places)
		return;
	forget(places);
	dwarf_reader_free(places->dwarf);
	kernel_symbols_free(places->kernel);
	free(places);
}

void places_trim(struct places *places)
{
	if (places->known.count > PLACES_MAX)
		forget(places);
	dwarf_reader_rest(places->dwarf);
}

static struct place **slot_of(struct places *places, uint64_t space, uint64_t key,
			      struct error *error)
{
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	return keyed_array_at(&places->known, path_key(space, key), error);
}

static int describe_module(struct places *places, const struct module *module, struct place *place,
			   struct error *error)
{
	const struct header_table *headers = module->file.headers;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	struct words **words = keyed_array_at(&places->modules, module->file_id, error);
	struct build_id_text id;

	if (!words || !headers->build_id_bytes)
		return words ? 0 : -1;
	if (!*words) {
		id = code_file_build_id(&module->file);
		if (words_append(words, id.text, strlen(id.text), error) ||
		    words_append(words, module->path, strlen(module->path), error))
			return -1;
	}
	place->module = words_hold(*words);
	return 0;
}

static bool is_in_own_header(const struct level *level)
{
	const char *file = words_last(level->line.file);
	size_t length = strlen(file);

	return length >= strlen(OWN_HEADER) &&
	       strcmp(file + length - strlen(OWN_HEADER), OWN_HEADER) == 0;
}

/* The inline code of a span counts for the line of its macro. */
static void drop_levels(const struct places *places, struct place *place)
{
	size_t kept = 1;

	while (places->detail == PLACE_INLINES && kept < place->count &&
	       place->levels[kept].name[0] && !is_in_own_header(&place->levels[kept]))
		kept++;
	while (place->count > kept) {
		struct level *level = &place->levels[--place->count];

		free(level->name);
		words_drop(level->line.file);
	}
}

/* A symbol's name comes before DWARF's, which lacks the namespaces of some functions. */
static int name_function(struct modules *modules, struct module *module, uint64_t address,
			 struct place *place, struct error *error)
{
	struct code_name name = module_name(modules, module, address + module->bias);
	struct level *level = &place->levels[0];
	const struct symbol *label;

	place->is_runtime = address - module->file.headers->runtime_address <
			    module->file.headers->runtime_bytes;
	if (level->name && level->name[0] &&
	    (!name.symbol || demangle_is_refused(name.symbol->raw)))
		return 0;
	label = name.symbol ? NULL : module_find_label(modules, module, address);
	free(level->name);
	level->name = label ? demangle_label(label->raw) : strdup(name.text);
	if (!level->name)
		return error_no_memory(error);
	if (name.symbol || label || !place->module)
		return 0;
	level->source.address = address;
	level->source.build_id = strdup(words_first(place->module));
	return level->source.build_id ? 0 : error_no_memory(error);
}

const struct place *places_in_module(struct places *places, struct modules *modules,
				     struct module *module, uint64_t address, struct error *error)
{
	struct place **slot = slot_of(places, module->file_id, address, error), *place = NULL;
	int result;

	if (!slot || *slot)
		return slot ? *slot : NULL;
	result =
		places->detail == PLACE_FUNCTIONS
			? 0
			: dwarf_reader_find(places->dwarf, modules, module, address, &place, error);
	if (result == 0 && !place)
		place = place_new(1, error);
	if (result || !place || describe_module(places, module, place, error) ||
	    name_function(modules, module, address, place, error)) {
		place_free(place);
		return NULL;
	}
	drop_levels(places, place);
	return *slot = place;
}

static const struct place *named(struct places *places, const char *name, struct error *error)
{
	struct place **slot = slot_of(places, KEY_NAME, name_hash(name, strlen(name)), error);

	if (slot && !*slot)
		*slot = place_named(name, error);
	return slot ? *slot : NULL;
}

const struct place *places_in_process(struct places *places, struct modules *modules,
				      struct module *module, struct jit_map *jit_map,
				      uint64_t address, struct error *error)
{
	const char *name;

	if (module && module_has_headers(modules, module))
		return places_in_module(places, modules, module, address - module->bias, error);
	if (jit_map_find(jit_map, address, &name, error))
		return NULL;
	if (!name && module && !module->is_moved)
		return named(places, module_name(modules, module, address).text, error);
	return named(places, name ? name : UNKNOWN_CODE, error);
}

const struct place *places_in_kernel(struct places *places, uint64_t address, struct error *error)
{
	struct place **slot = slot_of(places, KEY_KERNEL, address, error);
	const char *name;

	if (!slot || *slot)
		return slot ? *slot : NULL;
	if (!places->kernel)
		places->kernel = kernel_symbols_read(places->warnings, error);
	if (!places->kernel)
		return NULL;
	name = kernel_symbols_find(places->kernel, address);
	*slot = place_named(name ? name : UNKNOWN_CODE, error);
	if (*slot)
		(*slot)->levels[0].source.is_kernel = true;
	return *slot;
}
