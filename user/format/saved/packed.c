/* SPDX-License-Identifier: MIT */
/* Each pass_ function works both ways: it writes a member of the profile, or reads into it. */
#include "format/saved/packed.h"

#include "base/array.h"

_Static_assert(sizeof(struct calibration) == 5 * sizeof(double) && AMOUNT_KINDS == 5 &&
		       OWN_LISTS == 3 && LINE_ROLES == 2,
	       "the history has these sizes; see packed.h");

struct codec {
	struct blob_builder *out; /* NULL when reading */
	const unsigned char *next, *end;
	int64_t start_unix_nanos; /* the window's; calls' starts are stored relative to it */
	bool failed;
	struct error *error;
};

static bool require(struct codec *codec, bool is_sound)
{
	if (!is_sound && !codec->failed)
		error_format(codec->error, "a packed window is damaged");
	codec->failed |= !is_sound;
	return !codec->failed;
}

static bool has_left(struct codec *codec, size_t bytes)
{
	return require(codec, bytes <= (size_t)(codec->end - codec->next));
}

static const void *take(struct codec *codec, size_t size)
{
	return has_left(codec, size) ? (codec->next += size) - size : NULL;
}

static void pass_bytes(struct codec *codec, void *member, size_t size)
{
	const void *bytes = codec->out ? NULL : take(codec, size);

	if (codec->out)
		blob_add(codec->out, member, size);
	else if (bytes)
		memcpy(member, bytes, size);
}

/* Seven bits a byte, the lowest first. */
static uint64_t pass_word(struct codec *codec, uint64_t word)
{
	unsigned char bytes[10];
	size_t size = 0;

	if (codec->out) {
		for (uint64_t rest = word; !size || rest; rest >>= 7)
			bytes[size++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
		blob_add(codec->out, bytes, size);
		return word;
	}
	for (word = 0; size < sizeof(bytes); size++) {
		const unsigned char *byte = take(codec, 1);

		word |= byte ? (uint64_t)(*byte & 0x7f) << 7 * size : 0;
		if (!byte || *byte < 0x80)
			break;
	}
	return word;
}

/* What is written is not stored back, as the profile is the caller's const. */
#define PASS(codec, member)                                        \
	((codec)->out ? (void)pass_word(codec, (uint64_t)(member)) \
		      : (void)((member) = (__typeof__(member))pass_word(codec, 0)))

/* A whole number is stored doubled. Any other is stored as a 1 and then its bytes. */
static quantity pass_quantity(struct codec *codec, quantity value)
{
	double near = (double)value;
	bool is_whole = near >= 0 && near < 0x1p53 && (quantity)(int64_t)near == value;
	uint64_t word = pass_word(codec, is_whole ? 2 * (uint64_t)(int64_t)near : 1);
	double rest = (double)(value - near);

	if (word % 2 == 0)
		return (int64_t)(word >> 1);
	pass_bytes(codec, &near, sizeof(near));
	pass_bytes(codec, &rest, sizeof(rest));
	return (quantity)near + rest;
}

/* What is read points into the packed bytes. */
static const char *pass_text(struct codec *codec, const char *text)
{
	size_t size = pass_word(codec, codec->out ? strlen(text) : 0) + 1;

	if (codec->out)
		blob_add(codec->out, text, size);
	else
		text = take(codec, size);
	return text && size && !text[size - 1] ? text : "";
}

static void check(struct codec *codec, int result)
{
	codec->failed |= result != 0;
}

static void pass_words(struct codec *codec, struct words **words)
{
	size_t count = pass_word(codec, words_count(*words));

	if (codec->out)
		words_for_each(word, *words)
			pass_text(codec, word);
	while (!codec->out && !codec->failed && count--) {
		const char *word = pass_text(codec, "");

		check(codec, words_append(words, word, strlen(word), codec->error));
	}
}

static void pass_labels(struct codec *codec, struct words **labels)
{
	pass_words(codec, labels);
	require(codec, words_count(*labels) % 2 == 0);
}

static void pass_syscall(struct codec *codec, char name[SYSCALL_NAME_BYTES])
{
	const char *text = pass_text(codec, name);

	if (!codec->out)
		snprintf(name, SYSCALL_NAME_BYTES, "%s", text);
}

/* Passes an array's length, and makes room if it is being read. */
#define PASS_LENGTH(codec, items, count, capacity)                                            \
	do {                                                                                  \
		size_t length = pass_word(codec, count);                                      \
                                                                                              \
		if (!(codec)->out && has_left(codec, length))                                 \
			check(codec, array_reserve(items, capacity, length, (codec)->error)); \
		if (!(codec)->out && !(codec)->failed)                                        \
			(count) = length;                                                     \
	} while (0)

static void pass_call(struct codec *codec, struct call *call)
{
	uint64_t offset = (uint64_t)call->start_unix_nanos - (uint64_t)codec->start_unix_nanos;

	PASS(codec, offset);
	if (!codec->out)
		call->start_unix_nanos = (int64_t)(offset + (uint64_t)codec->start_unix_nanos);
	PASS(codec, call->duration_nanos);
	PASS(codec, call->pid);
	PASS(codec, call->tid);
	PASS(codec, call->has_id);
	if (call->has_id)
		PASS(codec, call->id);
}

static void pass_ranking(struct codec *codec, struct call_ranking *ranking)
{
	PASS(codec, ranking->count);
	if (!require(codec, ranking->count <= CALLS_KEPT))
		return;
	for (size_t index = 0; index < ranking->count; index++)
		pass_call(codec, &ranking->calls[index]);
}

static void pass_culprit(struct codec *codec, struct culprit *culprit)
{
	const char *thread = pass_text(codec, culprit->thread);

	if (!codec->out)
		snprintf(culprit->thread, sizeof(culprit->thread), "%s", thread);
	PASS(codec, culprit->pid);
	PASS(codec, culprit->tid);
	PASS(codec, culprit->has_id);
	PASS(codec, culprit->id);
}

static void pass_blame(struct codec *codec, struct blame_list *list)
{
	PASS_LENGTH(codec, list->items, list->count, list->capacity);
	for (size_t index = 0; index < list->count; index++) {
		struct blame *blame = &list->items[index];

		pass_words(codec, &blame->path);
		pass_words(codec, &blame->functions);
		pass_words(codec, &blame->after);
		PASS(codec, blame->usual_functions);
		PASS(codec, blame->is_outsider);
		PASS(codec, blame->quota_nanos);
		PASS(codec, blame->period_nanos);
		pass_culprit(codec, &blame->culprit);
		PASS(codec, blame->activity);
		require(codec, blame->activity < ACTIVITY_KINDS);
		pass_syscall(codec, blame->syscall);
		pass_bytes(codec, &blame->nanos, sizeof(double));
	}
}

static void pass_stuck(struct codec *codec, struct stuck_chain *chain)
{
	PASS_LENGTH(codec, chain->threads, chain->count, chain->capacity);
	if (chain->count)
		PASS(codec, chain->unix_nanos);
	for (size_t index = 0; index < chain->count; index++) {
		PASS(codec, chain->threads[index].tid);
		pass_words(codec, &chain->threads[index].path);
		pass_syscall(codec, chain->threads[index].syscall);
	}
}

static void pass_slow_call(struct codec *codec, struct slow_call *slow)
{
	pass_call(codec, &slow->call);
	pass_words(codec, &slow->path);
	pass_labels(codec, &slow->labels);
	PASS(codec, slow->threshold_nanos);
	PASS(codec, slow->has_split);
	PASS(codec, slow->partial);
	PASS(codec, slow->blocked_nanos);
	PASS(codec, slow->run_queue_nanos);
	pass_blame(codec, &slow->blocked_by);
	pass_blame(codec, &slow->cpu_taken_by);
	pass_blame(codec, &slow->ran);
	PASS_LENGTH(codec, slow->steps, slow->step_count, slow->step_capacity);
	for (size_t index = 0; index < slow->step_count; index++) {
		struct step *step = &slow->steps[index];

		pass_words(codec, &step->path);
		PASS(codec, step->kind);
		require(codec, step->kind < STEP_KINDS);
		PASS(codec, step->held_up);
		pass_syscall(codec, step->syscall);
		PASS(codec, step->offset_nanos);
		PASS(codec, step->duration_nanos);
		PASS(codec, step->count);
	}
}

static void pass_notes(struct codec *codec, struct notes **member)
{
	struct notes *notes =
		pass_word(codec, *member != NULL) ? notes_make(member, codec->error) : NULL;

	if (!notes)
		return;
	pass_ranking(codec, &notes->slowest);
	pass_ranking(codec, &notes->open);
	pass_blame(codec, &notes->blocked_by);
	for (int list = 0; list < OWN_LISTS; list++)
		pass_blame(codec, &notes->own[list]);
	pass_stuck(codec, &notes->stuck);
	PASS_LENGTH(codec, notes->slow_calls, notes->slow_count, notes->slow_capacity);
	for (size_t index = 0; index < notes->slow_count && !codec->failed; index++) {
		if (!codec->out)
			notes->slow_calls[index] = slow_call_new(codec->error);
		check(codec, !notes->slow_calls[index]);
		if (notes->slow_calls[index])
			pass_slow_call(codec, notes->slow_calls[index]);
	}
}

/* The texts of a source that is read point into the packed bytes. Returns NULL if there is none. */
static const struct source *pass_source(struct codec *codec, const struct source *written,
					struct source *source)
{
	if (!pass_word(codec, written != NULL))
		return NULL;
	*source = written ? *written : (struct source){ 0 };
	PASS(codec, source->is_inlined);
	PASS(codec, source->is_kernel);
	PASS(codec, source->address);
	PASS(codec, source->line);
	if (pass_word(codec, source->build_id != NULL))
		source->build_id = pass_text(codec, source->build_id ? source->build_id : "");
	if (pass_word(codec, source->file != NULL))
		source->file = pass_text(codec, source->file ? source->file : "");
	return source;
}

static void pass_lines(struct codec *codec, struct lines **lines, enum line_role role)
{
	const struct line_list *list = lines_list(*lines, role);
	size_t count = pass_word(codec, list->count);

	for (size_t index = 0; index < count && !codec->failed; index++) {
		struct line_cost cost = codec->out ? list->items[index] : (struct line_cost){ 0 };

		pass_words(codec, &cost.line.file);
		PASS(codec, cost.line.number);
		for (int amount = 0; amount < AMOUNT_KINDS; amount++)
			cost.amounts.of[amount] =
				(double)pass_quantity(codec, cost.amounts.of[amount]);
		if (codec->out)
			continue;
		check(codec, lines_add(lines, role, cost.line, &cost.amounts, codec->error));
		words_drop(cost.line.file);
	}
}

static void pass_modules(struct codec *codec, struct profile *profile)
{
	size_t count = pass_word(codec, profile->modules.count);

	for (size_t index = 0; index < count && !codec->failed; index++) {
		struct words *module = codec->out ? profile->modules.items[index] : NULL;

		pass_words(codec, &module);
		if (codec->out)
			continue;
		if (require(codec, words_count(module) == 2))
			check(codec, profile_add_module(profile, module, codec->error));
		words_drop(module);
	}
}

static void pass_values(struct codec *codec, struct path *path, unsigned int columns)
{
	struct histogram *histogram = &path->histogram;
	uint64_t nanos = 0;

	for (int metric = 0; metric < METRIC_KINDS; metric++) {
		quantity value = (columns | METRICS_BASIC) & METRIC_BIT(metric)
					 ? pass_quantity(codec, path_value(path, metric))
					 : 0;

		if (codec->out || value == 0)
			continue;
		check(codec, metric >= path_width(path) && path_widen(path, codec->error));
		if (metric < path_width(path))
			*path_column(path, metric) = value;
	}
	PASS(codec, path->has_mean_bins);
	PASS_LENGTH(codec, histogram->bins, histogram->count, histogram->capacity);
	for (size_t index = 0; index < histogram->count; index++) {
		struct histogram_bin *bin = &histogram->bins[index];
		quantity calls;

		nanos += pass_word(codec, bin->nanos - nanos);
		calls = pass_quantity(codec, bin->calls);
		if (!codec->out)
			*bin = (struct histogram_bin){ nanos, (double)calls };
	}
	pass_notes(codec, &path->notes);
	for (int role = 0; role < LINE_ROLES; role++)
		pass_lines(codec, &path->lines, role);
}

static void pass_metadata(struct codec *codec, struct profile *profile)
{
	const char *command = pass_text(codec, profile->command ? profile->command : "");
	size_t losses = pass_word(codec, profile->loss_count);

	if (!codec->out && command[0])
		check(codec, profile_set_command(profile, command, codec->error));
	pass_modules(codec, profile);
	PASS(codec, profile->metrics);
	PASS(codec, profile->has_histograms);
	PASS(codec, profile->has_findings);
	PASS(codec, profile->has_only_marked_waits);
	PASS(codec, profile->pid);
	PASS(codec, profile->window.index);
	PASS(codec, profile->window.start_unix_nanos);
	PASS(codec, profile->window.duration_nanos);
	PASS(codec, profile->window.merged);
	PASS(codec, profile->window.gap_nanos);
	pass_bytes(codec, &profile->calibration, sizeof(profile->calibration));
	codec->start_unix_nanos = profile->window.start_unix_nanos;
	for (size_t index = 0; index < losses && !codec->failed; index++) {
		const char *cause =
			pass_text(codec, codec->out ? profile->losses[index].cause : "");
		quantity count =
			pass_quantity(codec, codec->out ? profile->losses[index].count : 0);

		if (!codec->out)
			check(codec, profile_add_loss(profile, cause, count, codec->error));
	}
}

struct blob *packed_write(const struct profile *window, struct error *error)
{
	struct blob_builder builder = { 0 };
	struct codec codec = { .out = &builder, .error = error };
	uint32_t *numbers = calloc(window->path_count, sizeof(*numbers)), shown = 0;

	if (!numbers)
		return blob_finish(&builder, error_no_memory(error), error);
	pass_metadata(&codec, (struct profile *)window);
	for (size_t index = 1; index < window->path_count; index++) {
		struct path *path = &window->paths[index];

		if (path->hidden)
			continue;
		numbers[index] = ++shown;
		pass_word(&codec, numbers[path->parent]);
		pass_word(&codec, path->kind);
		pass_text(&codec, path->name);
		pass_source(&codec, path->source, &(struct source){ 0 });
		if (pass_word(&codec,
			      !words_equal(path->labels, window->paths[path->parent].labels)))
			pass_labels(&codec, &path->labels);
		pass_values(&codec, path, window->metrics);
	}
	free(numbers);
	return blob_finish(&builder, 0, error);
}

static void read_path(struct codec *codec, struct profile *window)
{
	uint32_t parent = (uint32_t)(pass_word(codec, 0) % window->path_count), index = 0;
	struct path_identity identity = { .kind = pass_word(codec, 0) % PATH_KINDS };
	struct source source;

	identity.bytes = pass_text(codec, "");
	identity.length = strlen(identity.bytes);
	identity.source = pass_source(codec, NULL, &source);
	if (pass_word(codec, 0))
		pass_labels(codec, &identity.labels);
	else
		identity.labels = words_hold(window->paths[parent].labels);
	if (!codec->failed)
		index = profile_child_as(window, parent, identity, codec->error);
	words_drop(identity.labels);
	check(codec, !index);
	if (index)
		pass_values(codec, &window->paths[index], window->metrics);
}

struct profile *packed_read(const struct blob *packed, struct error *error)
{
	struct codec codec = { .next = (const unsigned char *)packed->bytes,
			       .end = (const unsigned char *)packed->bytes + packed->size,
			       .error = error };
	struct profile *window = profile_new(error);

	if (!window)
		return NULL;
	pass_metadata(&codec, window);
	while (!codec.failed && codec.next < codec.end)
		read_path(&codec, window);
	if (!codec.failed)
		return window;
	profile_free(window);
	return NULL;
}
