/* SPDX-License-Identifier: MIT */
/*
 * The agent's settings, as structs. schema.c maps the keys of the YAML file to these members, and
 * docs/agent.md says what each one does.
 *
 * Once they have been loaded, settings never change, so threads share them without a lock. Whoever
 * keeps a pointer to any part of them must hold a reference to the whole. A text or a section that
 * was not given is NULL.
 */
#ifndef SPANBPF_AGENT_SETTINGS_SETTINGS_H
#define SPANBPF_AGENT_SETTINGS_SETTINGS_H

#include "base/array.h"
#include "base/error.h"
#include "parse/values.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The value of a percentage or a time of day that was not given. */
#define SETTING_UNSET (-1)

struct pair_list {
	struct pair {
		const char *name, *value;
	} * items;
	size_t count;
};

struct span_settings {
	const char *func, *usdt, *as;
};

struct collect_settings {
	bool sampled, sched, syscalls, faults, alloc, counters, patch, kernel_stacks, no_inlines;
	enum why why;
	struct text_list slow;
	double stack_hertz;
	struct span_list {
		struct span_settings *items;
		size_t count;
	} spans;
	struct text_list presets, excluded, idle;
	double budget_percent; /* or SETTING_UNSET */
	struct text_list
		watched; /* the spans of the target's triggers, whose every call is timed */
};

struct schedule_settings {
	struct duty_cycle {
		int64_t on_nanos, every_nanos; /* both 0 if there is no duty cycle */
	} duty;
	int start_second, end_second; /* of the local day, or SETTING_UNSET */
};

/* After loading, every target has a name and a `collect` of its own. */
struct target_settings {
	const char *name, *process, *exe, *cgroup;
	pid_t pid;
	struct collect_settings *collect;
	struct schedule_settings *schedule;
};

/* These are the secrets and the PEM texts themselves, not the names of their files. */
struct credentials {
	const char *user, *password, *token, *cert, *key;
};

struct listen_settings {
	const char *address;
	struct credentials credentials;
	bool no_auth;
	struct text_list labels;
	int64_t max_series, history_nanos, history_bytes, timeout_nanos;
};

/* How to send HTTP requests to one server. */
struct client_settings {
	const char *url, *ca, *tenant;
	struct credentials credentials;
	bool insecure;
	struct pair_list headers, secret_headers;
	int64_t timeout_nanos;
};

struct push_settings {
	struct client_settings client;
	const char *name;
	struct pair_list tags;
	int64_t interval_nanos, spool_bytes, max_age_nanos;
};

struct webhook_settings {
	struct client_settings client;
};

struct fetch_settings {
	struct client_settings client;
	const char *target;
	int64_t duration_nanos, last_nanos;
};

/* The first three have the values of enum resource. */
enum watched {
	WATCHED_CPU,
	WATCHED_RSS,
	WATCHED_THREADS,
	WATCHED_P99,
	WATCHED_AGE,
	WATCHED_KINDS
};

struct threshold {
	const char *text; /* as it was written */
	bool is_percent;  /* of the resource's limit */
	double amount;
};

/* The units of `min` and `abs` depend on `watch`, so trigger_parse fills in their amounts. */
struct trigger_settings {
	const char *name, *target, *span, *watch;
	enum watched watched;
	struct threshold min, abs;
	double diff_percent; /* or SETTING_UNSET */
	int64_t warm_up_nanos, cool_down_nanos;
};

struct dump_settings {
	const char *directory;
	int64_t interval_nanos, before_nanos, burst_nanos;
	double cpu_ceiling_percent; /* or SETTING_UNSET */
	bool crashes;
	int64_t crash_cool_down_nanos, max_bytes, max_age_nanos;
	struct webhook_settings *webhook;
	struct text_list command;
	int64_t command_timeout_nanos;
};

struct settings {
	int64_t version;
	struct target_list {
		struct target_settings *items;
		size_t count;
	} targets;
	struct trigger_list {
		struct trigger_settings *items;
		size_t count;
	} triggers;
	int64_t window_nanos;
	struct collect_settings *collect;
	struct schedule_settings *schedule;
	struct listen_settings *listen;
	struct push_settings *push;
	struct dump_settings *dumps;
	const char *run_as, *state_directory;
	bool no_bpf;
	struct fetch_settings *fetch; /* the only section that `spanbpf fetch` has */

	/* Everything above points into these blocks of memory. */
	void **blocks;
	size_t block_count, block_capacity, references;
};

/* Returns empty settings with one reference, or NULL. */
struct settings *settings_new(struct error *error);
/* These add and drop a reference, and both accept NULL. Dropping the last one frees everything. */
struct settings *settings_hold(struct settings *settings);
void settings_drop(struct settings *settings);

/* Makes a block from malloc part of the settings. Returns it; or frees it and returns NULL. */
void *settings_adopt(struct settings *settings, void *block, struct error *error);
/* Returns zeroed memory that is part of the settings, or NULL. */
void *settings_allocate(struct settings *settings, size_t count, size_t size, struct error *error);

/* Compares two texts, either of which may be NULL. */
bool settings_same_text(const char *first, const char *second);
const struct target_settings *settings_find_target(const struct settings *settings,
						   const char *name);
bool trigger_is_for(const struct trigger_settings *trigger, const struct target_settings *target);

#endif
