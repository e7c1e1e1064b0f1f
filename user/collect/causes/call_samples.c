/* SPDX-License-Identifier: MIT */
#include "collect/causes/call_samples.h"

#include "base/array.h"
#include "collect/counters/syscall_names.h"

#include <math.h>
#include <spanbpf/key.h>

#define SAMPLES_MAX 32768
#define FRAMES_MAX 32768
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

int call_samples_add(struct call_samples *samples, struct call_sample sample,
		     const char *const *functions, size_t count, struct error *error)
{
	uint64_t key = sample.path;

	if (samples->frames.count > FRAMES_MAX)
		forget_frames(samples);
	for (size_t level = 0; level < count; level++) {
		struct sampled_frame *frame;

		key = path_key(key, name_hash(functions[level], strlen(functions[level])));
		frame = keyed_array_at(&samples->frames, key, error);
		if (!frame)
			return -1;
		if (!frame->name)
			*frame = (struct sampled_frame){ strdup(functions[level]),
							 .caller = sample.frame };
		if (!frame->name)
			return error_no_memory(error);
		frame->ordinary++;
		sample.frame = (uint32_t)(frame - samples->frames.items) + 1;
	}
	if (samples->added < SAMPLES_MAX &&
	    array_reserve(samples->ring, samples->capacity, samples->added + 1, error))
		return -1;
	*sample_at(samples, samples->added++) = sample;
	return 0;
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

static void count_as_slow(struct call_samples *samples, struct call_sample *sample)
{
	for (uint32_t number = sample->is_in_slow_call ? 0 : sample->frame; number;) {
		struct sampled_frame *frame = &samples->frames.items[number - 1];

		frame->ordinary--;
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

/* Of a long call's samples, only as many are listed as a list can hold, at even steps. */
int call_samples_list(struct call_samples *samples, struct accumulator *accumulator, uint32_t tid,
		      int64_t start, int64_t end, struct blame_list *list, struct error *error)
{
	const size_t first = first_from(samples, start);
	size_t count = 0, listed, number = first;
	double nanos = (double)samples->period_nanos;
	struct call_sample *sample;

	for (; (sample = next_of(samples, &number, tid, start, end)); count++)
		count_as_slow(samples, sample);
	if (!count)
		return 0;
	/* The samples that remain stand for those that the ring has forgotten. */
	if (first && first == oldest(samples) && sample_at(samples, first)->nanos > start)
		nanos *= (double)(end - start) /
			 fmax(nanos, (double)(end - sample_at(samples, first)->nanos));
	listed = count < BLAME_ITEMS_MAX ? count : BLAME_ITEMS_MAX;
	nanos = round(nanos * (double)count / (double)listed);
	number = first;
	for (size_t seen = 0; (sample = next_of(samples, &number, tid, start, end)); seen++)
		if (seen * listed % count < listed &&
		    list_one(samples, accumulator, sample, nanos, list, error))
			return -1;
	return 0;
}

void call_samples_release(struct call_samples *samples)
{
	forget_frames(samples);
	free(samples->ring);
}
