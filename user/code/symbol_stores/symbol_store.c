/* SPDX-License-Identifier: MIT */
#include "code/symbol_stores/symbol_store.h"

#include "code/files/debug_file.h"
#include "code/places/places.h"
#include "code/symbol_stores/debuginfod.h"
#include "code/symbol_stores/file_index.h"
#include "os/regular_file.h"

#include <spanbpf/key.h>
#include <stdio.h>
#include <unistd.h>

struct symbol_store {
	struct warnings *warnings;
	bool has_directories;
	struct file_index *index;
	struct debuginfod debuginfod;
	struct places *places;
	KEYED_ARRAY(struct build {
		bool was_sought;
		struct modules *modules; /* one file, or NULL */
	})
	builds;
	const struct profile *window;
};

/* dwz's shared file is asked for by its build id too. */
static int open_part(void *context, const char *path)
{
	struct symbol_store *store = context;
	const char *found = file_index_find_part(store->index, path);
	char id[2 * BUILD_ID_BYTES_MAX + 1];

	if (found)
		return debug_file_open_part(-1, found);
	if (sscanf(path, BUILD_ID_DIRECTORY "%2[0-9a-f]/%126[0-9a-f]", id, id + 2) == 2)
		return debuginfod_fetch(&store->debuginfod, id);
	return -1;
}

struct symbol_store *symbol_store_new(const struct text_list *directories,
				      struct warnings *warnings, struct error *error)
{
	struct symbol_store *store = calloc(1, sizeof(*store));

	if (!store) {
		(void)error_no_memory(error);
		return NULL;
	}
	store->warnings = store->debuginfod.warnings = warnings;
	store->has_directories = directories->count > 0;
	store->index = file_index_new(directories, warnings, error);
	store->places = store->index ? places_new(PLACE_INLINES,
						  (struct dwarf_hooks){ .open_part = open_part,
									.context = store },
						  warnings, error)
				     : NULL;
	if (store->places)
		return store;
	symbol_store_free(store);
	return NULL;
}

static void close_build(struct build *build)
{
	if (build->modules)
		modules_release(build->modules);
	free(build->modules);
	build->modules = NULL;
}

void symbol_store_free(struct symbol_store *store)
{
	if (!store)
		return;
	places_free(store->places);
	for (size_t index = 0; index < store->builds.count; index++)
		close_build(&store->builds.items[index]);
	keyed_array_release(&store->builds);
	debuginfod_release(&store->debuginfod);
	file_index_free(store->index);
	free(store);
}

static const char *path_of(const struct profile *window, const char *build_id)
{
	for (size_t index = 0; index < window->modules.count; index++)
		if (strcmp(words_first(window->modules.items[index]), build_id) == 0)
			return words_last(window->modules.items[index]);
	return "a module";
}

/* Takes over the descriptor. A server may send any file. */
static int read_build(struct symbol_store *store, struct modules *modules, int descriptor,
		      const char *build_id, struct error *error)
{
	const char *path = path_of(store->window, build_id);

	modules_init(modules, store->warnings);
	if (modules_add_file(modules, descriptor, path, error))
		return error_prefix(error, "a file with build id %s is left out", build_id);
	if (strcmp(code_file_build_id(&modules->first->file).text, build_id) != 0)
		return error_set(
			error,
			"debuginfod gave a file of another build for %.400s; check DEBUGINFOD_URLS",
			path);
	return 0;
}

static int open_build(struct symbol_store *store, struct build *build, const char *build_id,
		      struct error *error)
{
	struct error warning;
	const char *path;
	int descriptor;

	build->was_sought = true;
	if (file_index_find(store->index, build_id, &path, error))
		return -1;
	descriptor =
		path ? regular_file_open(-1, path) : debuginfod_fetch(&store->debuginfod, build_id);
	if (descriptor < 0 && store->has_directories) {
		error_format(
			&warning,
			"no file with symbols has build id %s, of %.400s; give its unstripped file or debug package",
			build_id, path_of(store->window, build_id));
		warnings_add(store->warnings, &warning);
	}
	if (descriptor < 0)
		return 0;
	build->modules = malloc(sizeof(*build->modules));
	if (!build->modules) {
		close(descriptor);
		return error_no_memory(error);
	}
	if (read_build(store, build->modules, descriptor, build_id, &warning)) {
		warnings_add(store->warnings, &warning);
		close_build(build);
	}
	return 0;
}

static int find_place(void *context, const struct source *unnamed, const struct place **place,
		      struct error *error)
{
	struct symbol_store *store = context;
	struct build *build = keyed_array_at(
		&store->builds, name_hash(unnamed->build_id, strlen(unnamed->build_id)), error);

	*place = NULL;
	if (!build || (!build->was_sought && open_build(store, build, unnamed->build_id, error)))
		return -1;
	if (!build->modules)
		return 0;
	*place = places_in_module(store->places, build->modules, build->modules->first,
				  unnamed->address, error);
	helper_stop(&build->modules->helper);
	if (!*place)
		return -1;
	*place = (*place)->levels[0].source.build_id ? NULL : *place;
	return 0;
}

struct reframing symbol_store_begin(struct symbol_store *store, const struct profile *window)
{
	store->window = window;
	places_trim(store->places);
	return (struct reframing){ .find_place = find_place, .context = store };
}
