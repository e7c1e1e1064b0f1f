/* SPDX-License-Identifier: MIT */
#include "collect/causes/call_samples.h"

#include "base/array.h"
#include "code/helper/protocol.h"
#include "collect/counters/syscall_names.h"

#include <math.h>
#include <spanbpf/key.h>

#define SAMPLES_MAX 32768
#define FRAMES_MAX 32768
#define COPY_BYTES_MAX (2 << 20)
/* To learn what ordinary calls run, the first samples are all unwound, and then one in so many. */
#define FIRST_SAMPLES 128
#define ORDINARY_WEIGHT 32
/* Ordinary calls hardly run a function if slow calls have this many times their samples in it. */
#define UNUSUAL_RATIO 10

/* A function, under one span and one line of callers. Its counts include its callees. */
struct sampled_frame {
	char *name;
	uint32_t caller; /* as an index plus 1, or 0 */
	uint64_t ordinary, slow;
};

static struct call_sample *sample_at(const struct call_samples *samples, size_t number)
{
	return &samples->ring[number % SAMPLES_MAX];
}

static size_t oldest(const struct call_samples *samples)
{
	return samples->added > SAMPLES_MAX ? samples->added - SAMPLES_MAX : 0;
}

static void forget_frames(struct call_samples *samples)
{
	for (size_t index = 0; index < samples->frames.count; index++)
		free(samples->frames.items[index].name);
	keyed_array_release(&samples->frames);
	for (size_t number = oldest(samples); number < samples->added; number++)
		sample_at(samples, number)->frame = 0;
}

static void drop_copy(struct call_samples *samples, struct call_sample *sample)
{
	samples->copy_bytes -= sample->copy ? stack_copy_bytes(sample->copy) : 0;
	free(sample->copy);
	sample->copy = NULL;
}

int call_samples_add(struct call_samples *samples, const struct stack_event *copy, uint32_t path,
		     bool unwinds_all, struct error *error)
{
	struct call_sample sample = { .nanos = (int64_t)copy->event.end,
				      .tid = copy->event.tid,
				      .path = path,
				      .in_kernel = copy->in_kernel,
				      .weight = 1 };

	if (samples->added < SAMPLES_MAX &&
	    array_reserve(samples->ring, samples->capacity, samples->added + 1, error))
		return -1;
	while (samples->copy_bytes > COPY_BYTES_MAX ||
	       samples->first_copy + SAMPLES_MAX <= samples->added)
		drop_copy(samples, sample_at(samples, samples->first_copy++));
	/* A hash, so that the choice does not fall in step with the CPUs or with the program. */
	if (!unwinds_all && samples->added >= FIRST_SAMPLES)
		sample.weight = path_key(1, samples->added) % ORDINARY_WEIGHT ? 0 : ORDINARY_WEIGHT;
	if (!sample.weight) {
		sample.copy = malloc(stack_copy_bytes(copy));
		if (!sample.copy)
			return error_no_memory(error);
		memcpy(sample.copy, copy, stack_copy_bytes(copy));
		samples->copy_bytes += stack_copy_bytes(copy);
	}
	*sample_at(samples, samples->added++) = sample;
	return sample.weight != 0;
}

/* The CPUs' samples are only nearly in order, so this starts a period early. */
static size_t first_from(const struct call_samples *samples, int64_t nanos)
{
	size_t low = oldest(samples), high = samples->added;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sample_at(samples, middle)->nanos < nanos - samples->period_nanos)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Finds a thread's next sample in a range of time, from `*number` on. Returns NULL at the end. */
static struct call_sample *next_of(const struct call_samples *samples, size_t *number, uint32_t tid,
				   int64_t start, int64_t end)
{
	while (*number < samples->added) {
		struct call_sample *sample = sample_at(samples, (*number)++);

		if (sample->nanos > end + samples->period_nanos)
			break;
		if (sample->tid == tid && sample->nanos >= start && sample->nanos <= end)
			return sample;
	}
	return NULL;
}

const struct call_sample *call_samples_near(const struct call_samples *samples, uint32_t tid,
					    int64_t nanos)
{
	int64_t start = nanos - samples->period_nanos / 2;
	size_t number = first_from(samples, start);

	return next_of(samples, &number, tid, start, nanos + samples->period_nanos);
}

int call_samples_name(struct call_samples *samples, const struct event *event, bool is_spinning,
		      const char *const *functions, size_t count, struct error *error)
{
	int64_t nanos = (int64_t)event->end;
	size_t number = first_from(samples, nanos);
	struct call_sample *sample = next_of(samples, &number, event->tid, nanos, nanos);
	uint64_t key = sample ? sample->path : 0;

	if (!sample)
		return 0;
	if (samples->frames.count > FRAMES_MAX)
		forget_frames(samples);
	sample->is_spinning = is_spinning;
	for (size_t level = 0; level < count; level++) {
		struct sampled_frame *frame;

		key = path_key(key, name_hash(functions[level], strlen(functions[level])));
		frame = keyed_array_at(&samples->frames, key, error);
		if (!frame)
			return -1;
		if (!frame->name)
			*frame = (struct sampled_frame){ strdup(functions[level]),
							 .caller = sample->frame };
		if (!frame->name)
			return error_no_memory(error);
		frame->ordinary += sample->weight;
		sample->frame = (uint32_t)(frame - samples->frames.items) + 1;
	}
	return 0;
}

/* Of a long call's samples, only as many are listed as a list can hold, at even steps. */
struct listing {
	struct stretch call;
	size_t next, seen, count, listed;
};

static struct listing start_listing(const struct call_samples *samples, struct stretch call)
{
	struct listing listing = { .call = call, .next = first_from(samples, call.start) };

	for (size_t number = listing.next;
	     next_of(samples, &number, call.tid, call.start, call.end);)
		listing.count++;
	listing.listed = listing.count < BLAME_ITEMS_MAX ? listing.count : BLAME_ITEMS_MAX;
	return listing;
}

static struct call_sample *next_listed(const struct call_samples *samples, struct listing *listing)
{
	while (listing->seen < listing->count) {
		struct call_sample *sample = next_of(samples, &listing->next, listing->call.tid,
						     listing->call.start, listing->call.end);

		if (listing->seen++ * listing->listed % listing->count < listing->listed)
			return sample;
	}
	return NULL;
}

int call_samples_take_copies(struct call_samples *samples, struct stretch call, copy_visitor *visit,
			     void *context, struct error *error)
{
	struct listing listing = start_listing(samples, call);

	for (struct call_sample *sample; (sample = next_listed(samples, &listing));) {
		if (sample->copy && visit(context, sample->copy, error))
			return -1;
		drop_copy(samples, sample);
	}
	return 0;
}

static void count_as_slow(struct call_samples *samples, struct call_sample *sample)
{
	for (uint32_t number = sample->is_in_slow_call ? 0 : sample->frame; number;) {
		struct sampled_frame *frame = &samples->frames.items[number - 1];

		frame->ordinary -= sample->weight;
		frame->slow++;
		number = frame->caller;
	}
	sample->is_in_slow_call = true;
}

static int list_one(const struct call_samples *samples, struct accumulator *accumulator,
		    const struct call_sample *sample, double nanos, struct blame_list *list,
		    struct error *error)
{
	const struct sampled_frame *line[CALL_SAMPLE_FUNCTIONS_MAX];
	struct blame item = { .activity =
				      sample->is_spinning ? ACTIVITY_SPINNING : ACTIVITY_RUNNING,
			      .nanos = nanos };
	int result = accumulator_spell(accumulator, sample->path, &item.path, error);
	size_t depth = 0;

	syscall_name(sample->in_kernel, item.syscall);
	for (uint32_t number = sample->frame; number && depth < ARRAY_LENGTH(line); depth++) {
		line[depth] = &samples->frames.items[number - 1];
		number = line[depth]->caller;
	}
	while (result == 0 && depth--) {
		if (item.usual_functions == words_count(item.functions) &&
		    UNUSUAL_RATIO * line[depth]->ordinary >= line[depth]->slow)
			item.usual_functions++;
		result = words_append(&item.functions, line[depth]->name, strlen(line[depth]->name),
				      error);
	}
	result = result ? result : blame_add(list, &item, error);
	words_drop(item.functions);
	return result;
}

int call_samples_list(struct call_samples *samples, struct accumulator *accumulator,
		      struct stretch call, struct blame_list *list, struct error *error)
{
	struct listing listing = start_listing(samples, call);
	double nanos = (double)samples->period_nanos;
	struct call_sample *sample;
	int64_t first_nanos;

	if (!listing.count)
		return 0;
	/* The samples that remain stand for those that the ring has forgotten. */
	first_nanos = sample_at(samples, oldest(samples))->nanos;
	if (oldest(samples) && first_nanos > call.start)
		nanos *= (double)(call.end - call.start) /
			 fmax(nanos, (double)(call.end - first_nanos));
	nanos = round(nanos * (double)listing.count / (double)listing.listed);
	for (size_t number = listing.next;
	     (sample = next_of(samples, &number, call.tid, call.start, call.end));)
		count_as_slow(samples, sample);
	while ((sample = next_listed(samples, &listing)))
		if (list_one(samples, accumulator, sample, nanos, list, error))
			return -1;
	return 0;
}

void call_samples_release(struct call_samples *samples)
{
	while (samples->first_copy < samples->added)
		drop_copy(samples, sample_at(samples, samples->first_copy++));
	forget_frames(samples);
	free(samples->ring);
}
