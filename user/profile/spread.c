/* SPDX-License-Identifier: MIT */
#include "profile/spread.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

#define INTEGRATION_STEPS 20000
#define CORRELATION_MAX 0.9

/* One window or run of a path. Its statistic is amount / weight, so a short one matters little. */
struct sample {
	quantity amount, weight;
};

/* The sums of the products of two samples, from which the products of their residuals follow. */
struct products {
	quantity amounts, mixed, weights;
};

struct moments {
	double count;
	struct sample sum;
	struct products squares;
};

struct path_spread {
	struct moments windows, ended_runs;
	struct products neighbours; /* of each window and the one before it */
	struct sample last_window, this_run;
	size_t run;    /* the number of `this_run`, from 1 */
	float *by_run; /* the statistic in each earlier run, or 0 */
	size_t run_capacity;
};

static void add_products(struct products *sums, struct sample first, struct sample second)
{
	sums->amounts += first.amount * second.amount;
	sums->mixed += first.amount * second.weight + first.weight * second.amount;
	sums->weights += first.weight * second.weight;
}

static void add_sample(struct moments *moments, struct sample sample)
{
	moments->count += sample.weight > 0;
	moments->sum.amount += sample.amount;
	moments->sum.weight += sample.weight;
	add_products(&moments->squares, sample, sample);
}

static void add_run(struct moments *runs, const struct spread *spread,
		    const struct path_spread *path)
{
	struct sample sample = path->this_run;

	if (!path->run)
		return;
	if (!statistic_is_per_call(spread->statistic))
		sample.weight = spread->units_by_run[path->run - 1];
	add_sample(runs, sample);
}

/* Every run numbers its windows from 0. Several processes may each have a line for one window. */
static bool starts_a_run(const struct spread *spread, const struct profile *window)
{
	const struct window *last = &spread->last_window, *next = &window->window;
	bool overlaps = next->start_unix_nanos - last->start_unix_nanos < last->duration_nanos &&
			last->start_unix_nanos - next->start_unix_nanos < next->duration_nanos;

	return !spread->runs ||
	       (next->index <= last->index && (!overlaps || window->pid == spread->last_pid));
}

static int count_run(struct spread *spread, const struct profile *window, quantity units,
		     struct error *error)
{
	quantity *of_run;

	spread->runs += starts_a_run(spread, window);
	spread->last_window = window->window;
	spread->last_pid = window->pid;
	if (array_reserve(spread->units_by_run, spread->run_capacity, spread->runs, error))
		return -1;
	of_run = &spread->units_by_run[spread->runs - 1];
	spread->units += units;
	spread->units_squared += units * (2 * *of_run + units);
	*of_run += units;
	return 0;
}

static struct sample sample_of(const struct path *path, struct statistic statistic)
{
	quantity calls = path->values[METRIC_COUNT];

	if (statistic.kind > STATISTIC_MEAN)
		return (struct sample){ calls * path_percentile(path, statistic.kind), calls };
	return (struct sample){ statistic.metric == METRIC_NET ? path_call_nanos(path)
							       : path_value(path, statistic.metric),
				calls };
}

static float ratio_of(struct sample sample)
{
	return sample.weight > 0 ? (float)(sample.amount / sample.weight) : 0;
}

static int begin_run(const struct spread *spread, struct path_spread *path, struct error *error)
{
	if (path->run && path->run <= PAIRS_MAX) {
		if (array_reserve(path->by_run, path->run_capacity, path->run, error))
			return -1;
		path->by_run[path->run - 1] = ratio_of(path->this_run);
	}
	add_run(&path->ended_runs, spread, path);
	path->this_run = (struct sample){ 0 };
	path->run = spread->runs;
	return 0;
}

int spread_add(struct spread *spread, const struct profile *window, const uint32_t *sum_indexes,
	       quantity units, struct error *error)
{
	bool is_level = metrics[spread->statistic.metric].kind == METRIC_LEVEL;

	if (count_run(spread, window, is_level ? 0 : units, error))
		return -1;
	for (size_t index = 1; index < window->path_count; index++) {
		struct sample sample = sample_of(&window->paths[index], spread->statistic);
		struct path_spread *path;

		if (!sum_indexes[index] || (sample.weight <= 0 && sample.amount <= 0))
			continue;
		if (array_reserve(spread->by_path, spread->capacity, sum_indexes[index] + 1, error))
			return -1;
		path = &spread->by_path[sum_indexes[index]];
		add_sample(&path->windows, sample);
		add_products(&path->neighbours, path->last_window, sample);
		path->last_window = sample;
		if (path->run != spread->runs && begin_run(spread, path, error))
			return -1;
		path->this_run.amount = sample.amount + (is_level ? 0 : path->this_run.amount);
		path->this_run.weight += sample.weight;
	}
	return 0;
}

static struct uncertainty between_calls(const struct path *path, double scale)
{
	const struct histogram *histogram = &path->histogram;
	double calls = 0, sum = 0, squares = 0, error;

	for (size_t bin = 0; bin < histogram->count; bin++) {
		double weight = histogram->bins[bin].calls * scale,
		       nanos = (double)histogram->bins[bin].nanos;

		calls += weight;
		sum += weight * nanos;
		squares += weight * nanos * nanos;
	}
	if (calls < 1.5)
		return (struct uncertainty){ 0 };
	error = (double)path->values[METRIC_ERROR] * scale / calls;
	return (struct uncertainty){
		.variance =
			fmax(0, squares - sum * sum / calls) / (calls - 1) / calls + error * error,
		.freedom = calls - 1,
	};
}

/* A sample's residual is its amount, less what the overall ratio predicts from its weight. */
static quantity residual_products(const struct products *sums, struct sample total)
{
	quantity ratio = total.amount / total.weight;

	return sums->amounts - ratio * sums->mixed + ratio * ratio * sums->weights;
}

/* The statistic is a ratio of two sums, so its variance comes from the residuals. */
static struct uncertainty of_ratio(const struct moments *moments)
{
	quantity squares = fmaxl(0, residual_products(&moments->squares, moments->sum));

	return (struct uncertainty){
		.variance = (double)(squares / (moments->sum.weight * moments->sum.weight)) *
			    moments->count / (moments->count - 1),
		.freedom = moments->count - 1,
	};
}

/* A machine stays fast or slow for many windows, and windows that are alike count as fewer. */
static struct uncertainty between_windows(const struct path_spread *path)
{
	struct uncertainty uncertainty = of_ratio(&path->windows);
	quantity squares = residual_products(&path->windows.squares, path->windows.sum);
	quantity neighbours = residual_products(&path->neighbours, path->windows.sum);
	double correlation =
		squares > 0 ? fmin(CORRELATION_MAX, fmax(0, (double)(neighbours / squares))) : 0;
	double factor = (1 + correlation) / (1 - correlation);

	uncertainty.variance *= factor;
	uncertainty.freedom = fmax(1, uncertainty.freedom / factor);
	return uncertainty;
}

/* The runs that lack the path count too. Without -n SPAN, every run has the same weight. */
static void weigh_every_run(struct moments *runs, const struct spread *spread)
{
	runs->count = (double)spread->runs;
	runs->sum.weight = spread->units > 0 ? spread->units : runs->count;
	runs->squares.weights = spread->units > 0 ? spread->units_squared : runs->count;
	if (spread->units <= 0)
		runs->squares.mixed = 2 * runs->sum.amount;
}

struct uncertainty spread_of(const struct spread *spread, const struct profile *merged,
			     uint32_t index)
{
	const struct path_spread *path =
		index < spread->capacity ? &spread->by_path[index] : &(struct path_spread){ 0 };
	struct statistic statistic = spread->statistic;
	bool is_per_call = statistic_is_per_call(statistic);
	struct moments runs = path->ended_runs;

	add_run(&runs, spread, path);
	if (!is_per_call)
		weigh_every_run(&runs, spread);
	if (runs.count >= 2) {
		struct uncertainty uncertainty = of_ratio(&runs);

		if (!is_per_call && runs.sum.amount > 0)
			uncertainty.variance *=
				pow((double)(path_value(&merged->paths[index], statistic.metric) *
					     runs.sum.weight / runs.sum.amount),
				    2);
		uncertainty.runs = runs.count;
		return uncertainty;
	}
	/* Calls differ between windows because the work does, which is not noise. */
	if (is_per_call && path->windows.count >= 2)
		return between_windows(path);
	if (statistic.kind == STATISTIC_MEAN && (METRIC_BIT(statistic.metric) & METRICS_TIMES))
		return between_calls(&merged->paths[index], (double)merged->divisor);
	return (struct uncertainty){ 0 };
}

double spread_in_run(const struct spread *spread, uint32_t index, size_t run)
{
	const struct path_spread *path = index < spread->capacity ? &spread->by_path[index] : NULL;

	if (path && run + 1 == path->run)
		return ratio_of(path->this_run);
	return path && run < path->run_capacity ? path->by_run[run] : 0;
}

void spread_release(struct spread *spread)
{
	for (size_t index = 0; index < spread->capacity; index++)
		free(spread->by_path[index].by_run);
	free(spread->by_path);
	free(spread->units_by_run);
	*spread = (struct spread){ 0 };
}

/*
 * Integrates the tail numerically. Substituting t = sqrt(freedom) / tan(angle) makes the range
 * finite, and the density proportional to sin(angle)^(freedom - 1).
 */
double student_quantile(double tail, int freedom)
{
	const double step = M_PI_2 / INTEGRATION_STEPS;
	double whole = sqrt(M_PI) * exp(lgamma(freedom / 2.0) - lgamma((freedom + 1) / 2.0));
	double wanted = tail * whole;

	for (int index = 0; index < INTEGRATION_STEPS; index++) {
		double piece = pow(sin((index + 0.5) * step), freedom - 1) * step;

		if (piece >= wanted)
			return sqrt(freedom) / tan((index + wanted / piece) * step);
		wanted -= piece;
	}
	return 0;
}
