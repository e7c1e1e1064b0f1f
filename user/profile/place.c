/* SPDX-License-Identifier: MIT */
#include "profile/place.h"

struct place *place_new(size_t count, struct error *error)
{
	struct place *place = calloc(1, sizeof(*place) + count * sizeof(place->levels[0]));

	if (place)
		place->count = count;
	else
		(void)error_no_memory(error);
	return place;
}

struct place *place_named(const char *name, struct error *error)
{
	struct place *place = place_new(1, error);

	if (!place)
		return NULL;
	place->levels[0].name = strdup(name);
	if (place->levels[0].name)
		return place;
	free(place);
	(void)error_no_memory(error);
	return NULL;
}

void place_free(struct place *place)
{
	for (size_t level = 0; place && level < place->count; level++) {
		free(place->levels[level].name);
		free((char *)place->levels[level].source.build_id);
		words_drop(place->levels[level].line.file);
	}
	words_drop(place ? place->module : NULL);
	free(place);
}

size_t place_levels_of_span(const struct place *place, const char *span)
{
	for (size_t level = 0; level < place->count; level++)
		if (strcmp(place->levels[level].name, span) == 0)
			return level + 1;
	return 0;
}
