/* SPDX-License-Identifier: MIT */
#include "format/render/renderer.h"

#include "profile/normalize.h"
#include "profile/timeline.h"
#include "profile/waits.h"

#include <stdlib.h>

int renderer_keep_sum(struct renderer *renderer, struct error *error)
{
	renderer->merger = merger_new(error);
	if (!renderer->merger || !(renderer->format->traits & FORMAT_TIMELINE))
		return renderer->merger ? 0 : -1;
	renderer->view.timeline = renderer->timeline = calloc(1, sizeof(*renderer->timeline));
	if (renderer->view.fine_key)
		renderer->view.fine = renderer->fine = calloc(1, sizeof(*renderer->fine));
	return renderer->timeline && (renderer->fine || !renderer->view.fine_key)
		       ? 0
		       : error_no_memory(error);
}

void renderer_release(struct renderer *renderer)
{
	if (renderer->timeline)
		timeline_release(renderer->timeline);
	if (renderer->fine)
		timeline_release(renderer->fine);
	free(renderer->timeline);
	free(renderer->fine);
	merger_free(renderer->merger);
}

struct profile *renderer_reshape(struct renderer *renderer, struct profile *window,
				 struct error *error)
{
	struct profile *result = grouping_is_empty(renderer->grouping)
					 ? window
					 : regroup(window, renderer->grouping, error);

	if (!result)
		return NULL;
	renderer->label_matched |= result->path_count > 1;
	if (renderer->keep_waits || waits_leave_out(result, error) == 0)
		return result;
	profile_free(result == window ? NULL : result);
	return NULL;
}

int renderer_check_labels(const struct renderer *renderer, struct error *error)
{
	if (renderer->label_matched || !renderer->grouping->filters.count)
		return 0;
	return error_set(
		error,
		"no span has the labels that --label asks for; without it, the tree shows each span's");
}

static int add_to_fine(struct renderer *renderer, const struct profile *window, struct error *error)
{
	uint32_t *indexes = calloc(window->path_count, sizeof(*indexes));
	int result;

	if (!indexes)
		return error_no_memory(error);
	indexes[lookup_key(window, renderer->view.fine_key)] = 1;
	result = timeline_add(renderer->fine, window, indexes, error);
	free(indexes);
	return result;
}

int renderer_add(struct renderer *renderer, struct profile *window, bool spent, struct error *error)
{
	const uint32_t *indexes;

	if (renderer->fine && add_to_fine(renderer, window, error))
		return -1;
	if (renderer->timeline && !renderer->has_annotations &&
	    findings_annotate_window(&renderer->timeline->annotations, window,
				     renderer->why || window->has_findings, error))
		return -1;
	if (spent && (!renderer->timeline || merger_is_empty(renderer->merger)))
		return renderer->timeline && timeline_add(renderer->timeline, window, NULL, error)
			       ? -1
			       : merger_take(renderer->merger, window, error);
	if (merger_add(renderer->merger, window, &indexes, error))
		return -1;
	return renderer->timeline ? timeline_add(renderer->timeline, window, indexes, error) : 0;
}

struct profile *renderer_sum(struct renderer *renderer, struct error *error)
{
	struct profile *sum = merger_sum(renderer->merger);

	renderer->sum = sum;
	if (renderer->why || sum->has_findings) {
		if (findings_make(&renderer->findings, sum, error))
			return NULL;
		renderer->view.findings = &renderer->findings;
	}
	if (renderer->normalize) {
		if (normalize_divisor(sum, renderer->normalize, &renderer->view.divisor, error))
			return NULL;
		profile_divide(sum, renderer->view.divisor);
	}
	return sum;
}

static int write_whole(struct renderer *renderer, FILE *out, struct profile *profile,
		       struct error *error)
{
	if (!renderer->keep_empty)
		profile_hide_empty(profile);
	return renderer->format->write(out, profile, &renderer->view, error);
}

/* Each window of JSON carries its own findings. The sum has its findings already. */
static int find_in_window(struct renderer *renderer, struct profile *profile, struct error *error)
{
	if (profile == renderer->sum)
		return 0;
	renderer->view.findings = NULL;
	if (renderer->format != format_named("json") || !(renderer->why || profile->has_findings))
		return 0;
	renderer->view.findings = &renderer->findings;
	return findings_make(&renderer->findings, profile, error);
}

int renderer_write(struct renderer *renderer, FILE *out, struct profile *profile,
		   struct error *error)
{
	struct pruning pruning;
	int result;

	if (find_in_window(renderer, profile, error))
		return -1;
	if (selection_is_empty(renderer->selection))
		return write_whole(renderer, out, profile, error);
	result = pruning_build(&pruning, renderer->selection, profile, error);
	if (renderer->timeline)
		renderer->timeline->pruning = &pruning;
	if (result == 0)
		result = write_whole(renderer, out, pruning.result, error);
	if (renderer->timeline)
		renderer->timeline->pruning = NULL;
	pruning_release(&pruning);
	return result;
}
