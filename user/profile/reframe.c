/* SPDX-License-Identifier: MIT */
#include "profile/reframe.h"

#include "profile/split.h"

/* What has become of one path of the old window. */
struct destination {
	uint32_t path;
	struct source_line line; /* where the path's address is, if it has just been named */
	uint32_t folded;	 /* the outermost inlined frame that it was folded with, or 0 */
	struct amounts whole;	 /* with its descendants */
};

struct reframer {
	struct profile *window, *result;
	const struct reframing *reframing;
	struct destination *destinations;
	struct error *error;
};

static struct amounts amounts_of(const struct path *path)
{
	quantity blocked = path_value(path, METRIC_BLOCKED), net = path->values[METRIC_NET];

	return (struct amounts){ { (double)(net > blocked ? net - blocked : 0), (double)blocked,
				   (double)path_value(path, METRIC_ALLOCATIONS),
				   (double)path_value(path, METRIC_ALLOCATED),
				   (double)path_value(path, METRIC_IN_USE) } };
}

static int add_list(struct reframer *reframer, uint32_t path, enum line_role role,
		    const struct line_list *list)
{
	for (size_t index = 0; index < list->count; index++)
		if (lines_add(&reframer->result->paths[path].lines, role, list->items[index].line,
			      &list->items[index].amounts, reframer->error))
			return -1;
	return 0;
}

/* What happened inside a folded frame is shared among the lines that called that frame. */
static int add_at_folded(struct reframer *reframer, uint32_t path, enum line_role role,
			 uint32_t folded, const struct amounts *amounts)
{
	const struct line_list *calls =
		lines_list(reframer->window->paths[folded].lines, LINES_CALLS);
	struct amounts all = { 0 };

	for (size_t index = 0; index < calls->count; index++)
		amounts_add(&all, &calls->items[index].amounts, 1);
	for (size_t index = 0; index < calls->count; index++) {
		struct amounts share = calls->items[index].amounts;

		for (int amount = 0; amount < AMOUNT_KINDS; amount++)
			share.of[amount] *=
				all.of[amount] > 0 ? amounts->of[amount] / all.of[amount] : 0;
		if (lines_add(&reframer->result->paths[path].lines, role, calls->items[index].line,
			      &share, reframer->error))
			return -1;
	}
	return 0;
}

/* Adds the lines from which an old path was called to its first new path. */
static int add_callers(struct reframer *reframer, uint32_t index, uint32_t path)
{
	const struct path *old = &reframer->window->paths[index];
	const struct destination *above = &reframer->destinations[old->parent];
	const struct amounts *whole = &reframer->destinations[index].whole;

	if (above->folded)
		return add_at_folded(reframer, path, LINES_CALLS, above->folded, whole);
	if (above->line.file)
		return lines_add(&reframer->result->paths[path].lines, LINES_CALLS, above->line,
				 whole, reframer->error);
	return add_list(reframer, path, LINES_CALLS, lines_list(old->lines, LINES_CALLS));
}

static int descend_place(struct reframer *reframer, uint32_t index, const struct place *place)
{
	const struct path *old = &reframer->window->paths[index],
			  *parent = &reframer->window->paths[old->parent];
	struct destination *destination = &reframer->destinations[index];
	size_t count = reframer->reframing->drops_inlined ? 1 : place->count;
	size_t first = old->parent && parent->kind != PATH_FRAME
			       ? place_levels_of_span(place, parent->name)
			       : 0;

	for (size_t level = first; level < count; level++) {
		const struct level *each = &place->levels[level];

		destination->path = profile_child_as(
			reframer->result, destination->path,
			(struct path_identity){ each->name, strlen(each->name), PATH_FRAME,
						old->labels, &each->source },
			reframer->error);
		if (!destination->path)
			return -1;
		if (level ? lines_add(&reframer->result->paths[destination->path].lines,
				      LINES_CALLS, each[-1].line, &destination->whole,
				      reframer->error)
			  : add_callers(reframer, index, destination->path))
			return -1;
	}
	destination->line = place->levels[count - 1].line;
	return 0;
}

static int find_destination(struct reframer *reframer, uint32_t index)
{
	const struct reframing *reframing = reframer->reframing;
	const struct path *old = &reframer->window->paths[index];
	struct destination *destination = &reframer->destinations[index];
	const struct destination *above = &reframer->destinations[old->parent];
	const struct place *place = NULL;

	destination->path = above->path;
	if (reframing->drops_inlined && source_is_inlined(old->source) && above->path) {
		destination->folded = above->folded ? above->folded : index;
		return 0;
	}
	if (reframing->find_place && old->source && old->source->build_id &&
	    reframing->find_place(reframing->context, old->source, &place, reframer->error))
		return -1;
	if (place)
		return descend_place(reframer, index, place);
	destination->path = profile_child_as(reframer->result, above->path, path_identity(old),
					     reframer->error);
	return destination->path ? add_callers(reframer, index, destination->path) : -1;
}

static int move_path(struct reframer *reframer, uint32_t index)
{
	const struct destination *destination = &reframer->destinations[index];
	const struct path *old = &reframer->window->paths[index];
	struct amounts own = amounts_of(old);
	struct path *path;

	if (find_destination(reframer, index))
		return -1;
	path = &reframer->result->paths[destination->path];
	if (path_add_values(path, old, reframer->error) ||
	    notes_merge(&path->notes, old->notes, reframer->error))
		return -1;
	if (destination->folded)
		return add_at_folded(reframer, destination->path, LINES_OWN, destination->folded,
				     &own);
	if (destination->line.file)
		return lines_add(&path->lines, LINES_OWN, destination->line, &own, reframer->error);
	return add_list(reframer, destination->path, LINES_OWN, lines_list(old->lines, LINES_OWN));
}

struct profile *reframe(struct profile *window, const struct reframing *reframing,
			struct error *error)
{
	struct reframer reframer = { window, profile_new(error), reframing,
				     calloc(window->path_count, sizeof(struct destination)),
				     error };
	int result = reframer.result && reframer.destinations ? 0 : error_no_memory(error);

	for (uint32_t index = 1; result == 0 && index < window->path_count; index++)
		reframer.destinations[index].whole = amounts_of(&window->paths[index]);
	if (result == 0)
		result = split_to_own(window, error);
	for (uint32_t index = 1; result == 0 && index < window->path_count; index++)
		result = move_path(&reframer, index);
	free(reframer.destinations);
	if (result == 0 && split_to_inclusive(reframer.result, error) == 0 &&
	    profile_copy_metadata(reframer.result, window, error) == 0)
		return reframer.result;
	profile_free(reframer.result);
	return NULL;
}
