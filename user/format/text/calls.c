/* SPDX-License-Identifier: MIT */
#include "format/text/calls.h"

#include "base/text.h"
#include "explain/tail/explain.h"
#include "profile/lookup.h"

#define INDENT_LEVELS_MAX 24
#define STACKS_MAX 3

struct caption calls_describe(const struct profile *profile, const struct listed_call *item)
{
	struct caption text = { "" };

	caption_append(&text, "", "%s, %s", lookup_title(profile, item->path).text,
		       caption_of_call(item->call).text);
	/* Grouping takes labels off a path, but not off a call that was recorded whole. */
	if (item->slow && item->slow->labels &&
	    !words_equal(item->slow->labels, profile->paths[item->path].labels))
		caption_append(&text, ", ", "%s", caption_of_labels(item->slow->labels).text);
	return text;
}

struct caption calls_step_title(const struct step *step)
{
	struct caption text = { "" };

	if (step->kind == STEP_SPAN)
		caption_append(&text, "", "%s", words_last(step->path));
	else if (step->kind == STEP_SYSCALL)
		caption_append(&text, "", "[syscall %s]", step->syscall);
	else if (step->kind == STEP_BLOCKED || step->kind == STEP_RUN_QUEUE)
		caption_append(&text, "",
			       step->kind == STEP_BLOCKED ? "[blocked]" : "[waiting for a CPU]");
	else
		caption_append(&text, "", "%s [%s]", words_last(step->path),
			       step_kind_names[step->kind]);
	if (step->count != 1)
		caption_append(&text, " ", "x%s", quantity_count(step->count).text);
	return text;
}

size_t calls_step_depth(const struct slow_call *slow, const struct step *step)
{
	size_t depth = words_count(step->path) + (step->kind >= STEP_SYSCALL) +
		       (step->kind == STEP_BLOCKED && step->syscall[0]);

	depth = depth > words_count(slow->path) ? depth - words_count(slow->path) : 1;
	return depth < INDENT_LEVELS_MAX ? depth : INDENT_LEVELS_MAX;
}

static void write_causes(FILE *out, const char *link, const struct blame_list *list)
{
	for (size_t index = 0; index < list->count; index++) {
		fprintf(out, "%19s  %s ", quantity_time(list->items[index].nanos).text, link);
		text_write_visible(out, blame_spell_with_culprit(&list->items[index]).text, "");
		putc('\n', out);
	}
}

static void write_samples(FILE *out, const struct blame_list *list)
{
	for (size_t index = 0; index < list->count && index < STACKS_MAX; index++) {
		fprintf(out, "%19s  sampled in ", quantity_time(list->items[index].nanos).text);
		text_write_visible(out, blame_spell(&list->items[index]).text, "");
		fputs(list->items[index].functions ? ", at " : "", out);
		text_write_visible(out, words_spell(list->items[index].functions).text, "");
		putc('\n', out);
	}
}

static void write_account(FILE *out, const struct slow_call *slow)
{
	write_causes(out, "behind", &slow->blocked_by);
	write_causes(out, "kept from a CPU by", &slow->cpu_taken_by);
	write_samples(out, &slow->ran);
	if (slow->partial)
		fprintf(out, "%21s(its earliest steps were not kept)\n", "");
	for (size_t index = 0; index < slow->step_count; index++) {
		const struct step *step = &slow->steps[index];
		char offset[sizeof(struct quantity_text) + 1];

		snprintf(offset, sizeof(offset), "%s%s", step->offset_nanos < 0 ? "" : "+",
			 quantity_time(step->offset_nanos).text);
		fprintf(out, "%11s%8s%*s", offset, quantity_time(step->duration_nanos).text,
			2 * (int)calls_step_depth(slow, step), "");
		text_write_visible(out, calls_step_title(step).text, "");
		putc('\n', out);
	}
}

static int write_call(FILE *out, const struct profile *profile, const struct listed_call *item,
		      bool whole, struct error *error)
{
	struct caption why;

	fprintf(out, "%8s  ", quantity_time(item->call->duration_nanos).text);
	caption_write(out, "", calls_describe(profile, item));
	if (!item->slow)
		return 0;
	if (explain_call(profile, item->slow, &why, error))
		return -1;
	caption_write(out, "          ", why);
	if (whole)
		write_account(out, item->slow);
	return 0;
}

int calls_write_worst(FILE *out, const struct profile *profile, size_t most, struct error *error)
{
	struct call_list list;
	int result = call_list_build(&list, profile, CALLS_RECORDED, error);

	if (result == 0 && list.count) {
		fprintf(out, "\nthe worst of %s slow calls; -f calls shows each:\n",
			quantity_count(list.count).text);
		call_list_keep_outermost(&list, profile);
	}
	for (size_t index = 0; result == 0 && index < list.count && index < most; index++)
		result = write_call(out, profile, &list.items[index], false, error);
	free(list.items);
	return result;
}

static int write_section(FILE *out, const struct profile *profile, enum call_list_kind which,
			 const char *heading, struct error *error)
{
	struct call_list list;
	int result = call_list_build(&list, profile, which, error);

	if (result == 0 && list.count) {
		fprintf(out, "\n%s\n", heading);
		call_list_keep_outermost(&list, profile);
	}
	for (size_t index = 0; result == 0 && index < list.count; index++)
		result = write_call(out, profile, &list.items[index], true, error);
	free(list.items);
	return result;
}

int calls_write(FILE *out, const struct profile *profile, const struct view *view,
		struct error *error)
{
	if (view->continued)
		putc('\n', out);
	caption_write(out, "", caption_of(profile, view->windowed));
	for (size_t index = 0; index < profile->loss_count; index++)
		caption_write(out, "lost: ", caption_of_loss(&profile->losses[index]));
	if (write_section(out, profile, CALLS_OPEN, "still open, by age:", error) ||
	    write_section(out, profile, CALLS_RECORDED, "slow calls:", error))
		return -1;
	return write_section(out, profile, CALLS_SLOWEST, "the slowest of each path:", error);
}
