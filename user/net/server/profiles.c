/* SPDX-License-Identifier: MIT */
#include "net/server/profiles.h"

#include "profile/timeline.h"

#define USUAL_PULL_NANOS (30 * NANOS_PER_SECOND)
/* These bound the time and the memory of an answer. A longer range is read from coarser rows. */
#define SUM_PACKED_BYTES_MAX (8UL << 20)
#define SUM_ROWS_MAX 1000
#define EACH_PACKED_BYTES_MAX (16UL << 20)
#define EACH_ROWS_MAX 4096
#define PAGE_TIMELINE_ENTRIES 20000

int profiles_gather(struct store *store, const struct settings *settings, const struct query *query,
		    enum usual usual, bool is_one_by_one, struct gathered *gathered,
		    struct error *error)
{
	bool says_when = query_says_when(query) || query->call;
	struct range range = { .target = query->target,
			       .from_unix_nanos = query->from_unix_nanos,
			       .to_unix_nanos = query->to_unix_nanos,
			       .is_latest = !says_when && usual == USUAL_LATEST,
			       .packed_bytes_max =
				       is_one_by_one ? EACH_PACKED_BYTES_MAX : SUM_PACKED_BYTES_MAX,
			       .rows_max = is_one_by_one ? EACH_ROWS_MAX : SUM_ROWS_MAX };

	gathered->are_slices = query->seconds_nanos || (!says_when && usual == USUAL_COMING);
	if (gathered->are_slices)
		return store_pull(store, query->target,
				  says_when ? query->seconds_nanos : USUAL_PULL_NANOS,
				  &gathered->windows, error);
	if (!range.is_latest || range.target)
		return history_read(&store->history, &range, &gathered->windows,
				    query->is_for_page ? &gathered->annotations : NULL, error);
	for (size_t index = 0; index < settings->targets.count; index++) {
		range.target = settings->targets.items[index].name;
		if (history_read(&store->history, &range, &gathered->windows, NULL, error))
			return -1;
	}
	return 0;
}

void profiles_release(struct gathered *gathered)
{
	window_list_release(&gathered->windows);
	annotations_release(&gathered->annotations);
}

/* Writes one window to `out`; or, if that is NULL, adds the window to the renderer's sum. */
static int take(struct renderer *renderer, const struct kept_window *kept, FILE *out,
		struct error *error)
{
	struct profile *window = kept_window_read(kept, error);
	struct profile *reshaped = window ? renderer_reshape(renderer, window, error) : NULL;
	int result = !reshaped ? -1
		     : out     ? renderer_write(renderer, out, reshaped, error)
			       : renderer_add(renderer, reshaped, true, error);

	profile_free(reshaped == window ? NULL : reshaped);
	profile_free(window);
	if (result || !renderer->timeline)
		return result;
	return annotations_add_all(&renderer->timeline->annotations, &kept->annotations, error);
}

static int check_sum(const struct renderer *renderer, struct error *error)
{
	struct selection selection = *renderer->selection;

	if (renderer->view.live_json)
		selection.metric = METRIC_NET;
	return renderer_check_labels(renderer, error)
		       ? -1
		       : selection_check(&selection, merger_sum(renderer->merger), error);
}

/* `target` may be NULL. */
static int write_sum(FILE *out, struct renderer renderer, const struct gathered *gathered,
		     const char *target, struct error *error)
{
	const struct window_list *list = &gathered->windows;
	struct profile *sum;
	int result;

	renderer.has_annotations = !gathered->are_slices;
	result = renderer_keep_sum(&renderer, error);
	if (renderer.timeline)
		renderer.timeline->entries_max = PAGE_TIMELINE_ENTRIES;
	for (size_t index = 0; result == 0 && index < list->count; index++)
		if (!target || strcmp(target, list->items[index].target) == 0)
			result = take(&renderer, &list->items[index], NULL, error);
	if (result == 0 && renderer.timeline) {
		result = annotations_add_all(&renderer.timeline->annotations,
					     &gathered->annotations, error);
		annotations_thin(&renderer.timeline->annotations, TIMELINE_ANNOTATIONS_MAX);
	}
	if (result == 0 && list->count)
		result = check_sum(&renderer, error);
	else if (renderer.view.live_json)
		renderer.normalize = NULL;
	sum = result ? NULL : renderer_sum(&renderer, error);
	if (sum && gathered->are_slices && sum->window.merged)
		sum->window.merged = 1;
	result = sum ? renderer_write(&renderer, out, sum, error) : -1;
	renderer_release(&renderer);
	return result;
}

int profiles_write_sum(FILE *out, struct renderer renderer, const struct gathered *gathered,
		       struct error *error)
{
	return write_sum(out, renderer, gathered, NULL, error);
}

int profiles_write_each(FILE *out, struct renderer renderer, const struct gathered *gathered,
			struct error *error)
{
	const struct window_list *list = &gathered->windows;

	for (size_t index = 0; index < list->count; index++) {
		const char *target = list->items[index].target;
		size_t first = 0;

		while (gathered->are_slices && strcmp(list->items[first].target, target) != 0)
			first++;
		if (gathered->are_slices
			    ? first == index && write_sum(out, renderer, gathered, target, error)
			    : take(&renderer, &list->items[index], out, error))
			return -1;
	}
	return 0;
}
