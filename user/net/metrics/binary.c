/* SPDX-License-Identifier: MIT */
#include "net/metrics/binary.h"

#include "prometheus.pb-c.h"

#include <math.h>

/* Less than any duration. Prometheus knows an empty histogram for a native one by this field. */
#define ZERO_THRESHOLD_SECONDS 1e-10

struct appender {
	ProtobufCBuffer buffer;
	struct blob_builder *builder;
};

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
	blob_add(((struct appender *)buffer)->builder, bytes, length);
}

/* Messages that follow each other merge, so a family is made of many small ones. */
static void add_part(struct binary_family *family, const Prometheus__Family *part)
{
	struct appender appender = { { append }, &family->bytes };

	prometheus__family__pack_to_buffer(part, &appender.buffer);
}

void binary_start_family(struct binary_family *family, const char *name, const char *help,
			 enum family_type type)
{
	Prometheus__Family part = PROMETHEUS__FAMILY__INIT;

	part.name = (char *)name;
	part.help = (char *)help;
	part.has_type = true;
	part.type = family->type = type;
	add_part(family, &part);
}

struct label_list {
	char *text;
	Prometheus__Label *labels, **pointers;
	size_t count;
};

/* Ends the value at its closing quote, without its escapes. Returns what follows. */
static char *unquote(char *value)
{
	char *next = value;

	for (; *next != '"'; next++)
		if (*next == '\\' && *++next == 'n')
			*value++ = '\n';
		else
			*value++ = *next;
	*value = '\0';
	return next + 1;
}

/* Call release_labels even on failure. */
static bool split_labels(struct label_list *list, const char *labels, const char *more)
{
	size_t most = 1;

	*list = (struct label_list){ 0 };
	if (asprintf(&list->text, "%s,%s", labels, more) < 0) {
		list->text = NULL;
		return false;
	}
	for (const char *sign = list->text; (sign = strchr(sign, '=')); sign++)
		most++;
	list->labels = calloc(most, sizeof(*list->labels));
	list->pointers = calloc(most, sizeof(Prometheus__Label *));
	if (!list->labels || !list->pointers)
		return false;
	for (char *next = list->text; *(next += strspn(next, ",")); list->count++) {
		Prometheus__Label *label = list->pointers[list->count] = &list->labels[list->count];

		prometheus__label__init(label);
		label->name = next;
		next += strcspn(next, "=");
		*next = '\0';
		label->value = next + strlen("=\"");
		next = unquote(label->value);
	}
	return true;
}

static void release_labels(struct label_list *list)
{
	free(list->text);
	free(list->labels);
	free(list->pointers);
}

static void add_series(struct binary_family *family, Prometheus__Series series, const char *labels,
		       const char *more)
{
	Prometheus__Family part = PROMETHEUS__FAMILY__INIT;
	struct label_list list;

	family->failed |= !split_labels(&list, labels, more);
	series.n_labels = list.count;
	series.labels = list.pointers;
	part.n_series = 1;
	part.series = (Prometheus__Series *[]){ &series };
	add_part(family, &part);
	family->has_series = true;
	release_labels(&list);
}

void binary_add_number(struct binary_family *family, const char *labels, const char *more,
		       double value)
{
	Prometheus__Series series = PROMETHEUS__SERIES__INIT;
	Prometheus__Number number = PROMETHEUS__NUMBER__INIT;

	number.has_value = true;
	number.value = value;
	*(family->type == FAMILY_COUNTER ? &series.counter : &series.gauge) = &number;
	add_series(family, series, labels, more);
}

/* Everything that a histogram's message points to. */
struct histogram_parts {
	Prometheus__Histogram histogram;
	Prometheus__Bucket buckets[SERIES_BOUNDS + 1], *bucket_list[SERIES_BOUNDS + 1];
	Prometheus__Stretch stretch, *stretch_list[1];
	Prometheus__Exemplar exemplar, *exemplar_list[1];
	Prometheus__Time time;
	struct label_list exemplar_labels;
};

static void fill_classic(struct histogram_parts *parts, const struct durations *durations)
{
	double calls = 0;

	for (size_t index = 0; index <= SERIES_BOUNDS; index++) {
		Prometheus__Bucket *bucket = parts->bucket_list[index] = &parts->buckets[index];

		prometheus__bucket__init(bucket);
		calls += durations->classic[index];
		bucket->has_count = bucket->has_bound = true;
		bucket->count = parts->histogram.count = (uint64_t)llrint(calls);
		bucket->bound =
			index < SERIES_BOUNDS ? (double)series_bounds[index].nanos / 1e9 : INFINITY;
	}
	parts->histogram.n_buckets = SERIES_BOUNDS + 1;
	parts->histogram.buckets = parts->bucket_list;
}

static bool fill_native(struct histogram_parts *parts, const struct durations *durations)
{
	Prometheus__Histogram *histogram = &parts->histogram;
	size_t count = durations->native ? durations->native->size / sizeof(double) : 0;
	int64_t before = 0;

	histogram->has_schema = histogram->has_zero_threshold = true;
	histogram->schema = NATIVE_SCHEMA;
	histogram->zero_threshold = ZERO_THRESHOLD_SECONDS;
	histogram->steps = calloc(count + 1, sizeof(*histogram->steps));
	if (!histogram->steps)
		return false;
	for (; histogram->n_steps < count; histogram->n_steps++) {
		int64_t calls =
			llrint(((const double *)durations->native->bytes)[histogram->n_steps]);

		histogram->steps[histogram->n_steps] = calls - before;
		before = calls;
	}
	prometheus__stretch__init(parts->stretch_list[0] = &parts->stretch);
	parts->stretch.has_first = parts->stretch.has_length = true;
	parts->stretch.first = durations->first_native;
	parts->stretch.length = (uint32_t)count;
	histogram->n_stretches = count > 0;
	histogram->stretches = parts->stretch_list;
	return true;
}

/* An older Prometheus takes even a native histogram's exemplars from the classic buckets. */
static bool fill_exemplar(struct histogram_parts *parts, const struct histogram_sample *sample)
{
	const struct call *call = &sample->durations->exemplar;
	int64_t end = call->start_unix_nanos + call->duration_nanos;

	if (!split_labels(&parts->exemplar_labels, sample->exemplar_labels, ""))
		return false;
	prometheus__time__init(&parts->time);
	parts->time.has_seconds = parts->time.has_nanos = true;
	parts->time.seconds = end / NANOS_PER_SECOND;
	parts->time.nanos = (int32_t)(end % NANOS_PER_SECOND);
	prometheus__exemplar__init(parts->exemplar_list[0] = &parts->exemplar);
	parts->exemplar.n_labels = parts->exemplar_labels.count;
	parts->exemplar.labels = parts->exemplar_labels.pointers;
	parts->exemplar.has_value = true;
	parts->exemplar.value = (double)call->duration_nanos / 1e9;
	parts->exemplar.time = &parts->time;
	parts->buckets[durations_classic_bucket((double)call->duration_nanos)].exemplar =
		&parts->exemplar;
	parts->histogram.n_exemplars = 1;
	parts->histogram.exemplars = parts->exemplar_list;
	return true;
}

void binary_add_histogram(struct binary_family *family, const char *labels,
			  const struct histogram_sample *sample)
{
	struct histogram_parts parts = { .histogram = PROMETHEUS__HISTOGRAM__INIT };
	Prometheus__Series series = PROMETHEUS__SERIES__INIT;

	parts.histogram.has_count = parts.histogram.has_sum = true;
	parts.histogram.sum = sample->sum_seconds;
	fill_classic(&parts, sample->durations);
	family->failed |= !fill_native(&parts, sample->durations) ||
			  (sample->exemplar_labels[0] && !fill_exemplar(&parts, sample));
	series.histogram = &parts.histogram;
	add_series(family, series, labels, "");
	free(parts.histogram.steps);
	release_labels(&parts.exemplar_labels);
}

void binary_end_family(struct binary_family *family, FILE *out)
{
	struct error ignored;
	struct blob *bytes = blob_finish(&family->bytes, family->has_series ? 0 : -1, &ignored);

	family->failed |= family->has_series && !bytes;
	family->has_series = false;
	for (size_t rest = bytes ? bytes->size : 0; rest; rest >>= 7)
		putc((int)(rest & 0x7f) | (rest > 0x7f ? 0x80 : 0), out);
	if (bytes)
		fwrite(bytes->bytes, 1, bytes->size, out);
	blob_drop(bytes);
}
