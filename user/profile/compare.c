/* SPDX-License-Identifier: MIT */
#include "profile/compare.h"

#include "profile/pairs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * The chance of reporting any path as slower when none is. It is divided among the compared paths
 * (Bonferroni's correction).
 */
#define FALSE_ALARM 0.005
#define FREEDOM_MAX 100
/* A percentile can change by this fraction merely by crossing into the next histogram bin. */
#define BIN_STEP 0.16

const char *const verdict_names[VERDICTS] = { "same",  "slower",  "faster",
					      "added", "removed", "unknown" };

struct judge {
	struct comparison *comparison;
	struct uncertainty (*uncertainties)[SIDES]; /* by path */
	uint32_t (*sources)[SIDES]; /* by path, its index in each side's own profile */
	const struct spread *spreads;
	double runs[SIDES];		   /* what each side's statistic is divided by */
	double quantiles[FREEDOM_MAX + 1]; /* by degrees of freedom; 0 until computed */
};

double percent_change(quantity old, quantity new)
{
	return old > 0 ? (double)(100 * (new - old) / old) : NAN;
}

static int join(struct judge *judge, enum side side, const struct profile *profile,
		const struct spread *spread, struct error *error)
{
	struct profile **sides = judge->comparison->sides;
	uint32_t *joined_indexes = calloc(profile->path_count, sizeof(*joined_indexes));
	int result = joined_indexes ? profile_copy_metadata(sides[side], profile, error)
				    : error_no_memory(error);

	for (uint32_t index = 1; result == 0 && index < profile->path_count; index++) {
		const struct path *path = &profile->paths[index];
		uint32_t joined = profile_child_as(sides[OLD], joined_indexes[path->parent],
						   path_identity(path), error);

		joined_indexes[index] = joined;
		if (!joined || !profile_child_as(sides[NEW], joined_indexes[path->parent],
						 path_identity(path), error))
			result = -1;
		else
			result = path_add(&sides[side]->paths[joined], path, error);
		judge->sources[joined][side] = index;
		judge->uncertainties[joined][side] = spread_of(spread, profile, index);
		judge->uncertainties[joined][side].variance /= pow(judge->runs[side], 2);
	}
	free(joined_indexes);
	return result;
}

static double quantile(struct judge *judge, double freedom)
{
	int whole = freedom > FREEDOM_MAX ? FREEDOM_MAX : freedom < 1 ? 1 : (int)(freedom + 1e-6);

	if (judge->quantiles[whole] == 0)
		judge->quantiles[whole] =
			student_quantile(FALSE_ALARM / (double)judge->comparison->compared, whole);
	return judge->quantiles[whole];
}

/* A single run is as uncertain as one of the other side's runs, however steady its windows are. */
static struct uncertainty with_drift(struct uncertainty own, struct uncertainty other)
{
	if (own.runs == 0 && other.variance * other.runs > own.variance)
		return (struct uncertainty){ other.variance * other.runs, other.freedom, 1 };
	return own;
}

/* The largest difference that the two sides' spreads could plausibly cause (Welch's test). */
static double noise_of_spread(struct judge *judge, uint32_t index)
{
	double variance = 0, divisor = 0;

	for (int side = 0; side < SIDES; side++) {
		struct uncertainty uncertainty = with_drift(judge->uncertainties[index][side],
							    judge->uncertainties[index][!side]);

		variance += uncertainty.variance;
		if (uncertainty.freedom > 0)
			divisor +=
				uncertainty.variance * uncertainty.variance / uncertainty.freedom;
	}
	return divisor > 0 ? sqrt(variance) * quantile(judge, variance * variance / divisor) : 0;
}

/*
 * A percentile's rank among the calls is itself uncertain. Returns how far the percentile moves if
 * its rank shifts by that uncertainty towards the other side's value.
 */
static double noise_of_rank(struct judge *judge, enum side side, uint32_t index, double direction)
{
	const struct profile *profile = judge->comparison->sides[side];
	const struct path *path = &profile->paths[index];
	double share = percentiles[judge->comparison->statistic.kind].per_mille / 1000.0;
	double calls =
		fmax(1, (double)((path->values[METRIC_COUNT] - path->values[METRIC_UNTIMED]) *
				 profile->divisor));
	double shift = direction * quantile(judge, FREEDOM_MAX) * sqrt(share * (1 - share) / calls);

	return fabs((double)histogram_percentile(&path->histogram,
						 1000 * fmin(1, fmax(0, share + shift))) -
		    (double)histogram_percentile(&path->histogram, 1000 * share));
}

static void judge_path(struct judge *judge, uint32_t index)
{
	struct comparison *comparison = judge->comparison;
	struct change *change = &comparison->changes[index];
	double difference = change->values[NEW] - change->values[OLD];
	double noise = noise_of_spread(judge, index);
	struct paired_change paired;

	if (statistic_is_time(comparison->statistic) && change->values[OLD] > 0 &&
	    pairs_compare(&judge->spreads[OLD], judge->sources[index][OLD], &judge->spreads[NEW],
			  judge->sources[index][NEW], &paired)) {
		difference = change->values[OLD] * expm1(paired.log_ratio);
		noise = change->values[OLD] * expm1(sqrt(paired.uncertainty.variance) *
						    quantile(judge, paired.uncertainty.freedom));
	}
	if (comparison->statistic.kind > STATISTIC_MEAN) {
		double direction = difference > 0 ? 1 : -1;

		noise = fmax(noise, BIN_STEP * fmin(change->values[OLD], change->values[NEW]));
		noise = fmax(noise, noise_of_rank(judge, OLD, index, direction) +
					    noise_of_rank(judge, NEW, index, -direction));
	}
	change->percent = percent_change(change->values[OLD], change->values[OLD] + difference);
	change->noise_percent = change->values[OLD] > 0 ? 100 * noise / change->values[OLD] : NAN;
	change->verdict = fabs(difference) <= noise ? VERDICT_SAME
			  : difference > 0	    ? VERDICT_SLOWER
						    : VERDICT_FASTER;
	change->regression =
		change->verdict == VERDICT_SLOWER && comparison->threshold_percent >= 0 &&
		100 * difference > comparison->threshold_percent * fabs(change->values[OLD]);
	comparison->regressions += change->regression;
}

/* Hides the paths that are empty or small on both sides. A small path's time goes to its parent. */
static void hide_small(struct profile *const sides[SIDES], double min_percent)
{
	quantity least[SIDES];

	for (int side = 0; side < SIDES; side++) {
		least[side] = profile_total(sides[side], METRIC_NET) * min_percent / 100;
		profile_hide_empty(sides[side]);
	}
	for (size_t index = 1; index < sides[NEW]->path_count; index++) {
		struct path *old = &sides[OLD]->paths[index], *new = &sides[NEW]->paths[index];
		bool small = min_percent > 0 && old->values[METRIC_NET] < least[OLD] &&
			     new->values[METRIC_NET] < least[NEW];
		bool above_hidden = sides[NEW]->paths[new->parent].hidden;

		old->hidden = new->hidden = (old->hidden && new->hidden) || above_hidden || small;
		for (int side = 0; small && !above_hidden && side < SIDES; side++)
			sides[side]->paths[new->parent].values[METRIC_EXCLUSIVE] +=
				sides[side]->paths[index].values[METRIC_NET];
	}
}

static void judge_all(struct judge *judge)
{
	struct comparison *comparison = judge->comparison;
	const struct profile *old = comparison->sides[OLD], *new = comparison->sides[NEW];

	for (uint32_t index = 1; index < new->path_count; index++) {
		struct change *change = &comparison->changes[index];

		change->values[OLD] =
			statistic_of(&old->paths[index], comparison->statistic) / judge->runs[OLD];
		change->values[NEW] =
			statistic_of(&new->paths[index], comparison->statistic) / judge->runs[NEW];
		change->percent = change->noise_percent = NAN;
		change->verdict = path_is_empty(&old->paths[index])   ? VERDICT_ADDED
				  : path_is_empty(&new->paths[index]) ? VERDICT_REMOVED
								      : VERDICT_UNKNOWN;
		comparison->compared += !new->paths[index].hidden &&
					!isnan(change->values[OLD] + change->values[NEW]);
	}
	for (uint32_t index = 1; index < new->path_count; index++)
		if (!new->paths[index].hidden && !isnan(comparison->changes[index].values[OLD] +
							comparison->changes[index].values[NEW]))
			judge_path(judge, index);
}

int comparison_build(struct comparison *comparison, struct profile *const profiles[SIDES],
		     const struct spread spreads[SIDES], double min_percent, struct error *error)
{
	size_t most = profiles[OLD]->path_count + profiles[NEW]->path_count;
	struct judge judge = { .comparison = comparison,
			       .spreads = spreads,
			       .sources = calloc(most, sizeof(*judge.sources)),
			       .uncertainties = calloc(most, sizeof(*judge.uncertainties)) };
	int result = 0;

	comparison->sides[OLD] = profile_new(error);
	comparison->sides[NEW] = profile_new(error);
	comparison->changes = calloc(most, sizeof(*comparison->changes));
	if (!judge.uncertainties || !judge.sources || !comparison->sides[OLD] ||
	    !comparison->sides[NEW] || !comparison->changes)
		result = error_no_memory(error);
	for (int side = 0; result == 0 && side < SIDES; side++) {
		judge.runs[side] = comparison->is_per_run ? (double)spreads[side].runs : 1;
		comparison->runs[side] = spreads[side].runs;
		result = join(&judge, side, profiles[side], &spreads[side], error);
	}
	if (result == 0) {
		hide_small(comparison->sides, min_percent);
		judge_all(&judge);
	}
	free(judge.uncertainties);
	free(judge.sources);
	return result;
}

void comparison_release(struct comparison *comparison)
{
	profile_free(comparison->sides[OLD]);
	profile_free(comparison->sides[NEW]);
	free(comparison->changes);
}
