/* SPDX-License-Identifier: MIT */
#include "net/server/metrics_page.h"

#include "agent/channel/status.h"
#include "base/array.h"
#include "base/now.h"
#include "net/metrics/exposition.h"
#include "os/process.h"

#include <unistd.h>

/* A row with no help goes on with the family above it. */
struct metric_row {
	const char *name, *label;
	double value;
	const char *help;
};

static void write_rows(struct exposition *out, const struct metric_row *rows, size_t count)
{
	for (const struct metric_row *row = rows; row < rows + count; row++) {
		if (row->help)
			exposition_family(out, row->name, row->help);
		exposition_sample(out, row->name, row->label, "", row->value);
	}
}

static void write_targets(struct exposition *out, const struct agent_status *status)
{
	static const struct {
		const char *name, *help;
	} columns[] = {
		{ "spanbpf_target_processes", "Processes that are the target's." },
		{ "spanbpf_target_attached_processes", "Those of them that are being profiled." },
		{ "spanbpf_target_on", "1 while its schedule is on." },
		{ "spanbpf_target_failures_total",
		  "Times that attaching or collecting has failed." },
	};
	char label[TARGET_NAME_BYTES + 16];

	for (size_t column = 0; column < ARRAY_LENGTH(columns); column++) {
		exposition_family(out, columns[column].name, columns[column].help);
		for (size_t index = 0; index < status->target_count; index++) {
			const struct target_status *target = &status->targets[index];
			const int64_t values[ARRAY_LENGTH(columns)] = { target->processes,
									target->attached_processes,
									target->is_on,
									target->failures };

			snprintf(label, sizeof(label), "target=\"%s\"", target->name);
			exposition_sample(out, columns[column].name, label, "",
					  (double)values[column]);
		}
	}
}

static void write_push(struct exposition *out, struct push_counts counts)
{
	const struct metric_row rows[] = {
		{ "spanbpf_push_pending_windows", "", (double)counts.pending_windows,
		  "Windows that are yet to be pushed." },
		{ "spanbpf_push_spool_bytes", "", (double)counts.spool_bytes,
		  "The size of the spool." },
		{ "spanbpf_push_failures_total", "", (double)counts.failures,
		  "Uploads that the server did not take." },
		{ "spanbpf_push_dropped_labels_total", "", (double)counts.dropped_labels,
		  "Labels of spans that Pyroscope had no room or no name for." },
	};
	char label[32];

	exposition_family(out, "spanbpf_push_windows_total",
			  "Windows by what became of them. All but sent and empty are lost.");
	for (int outcome = 0; outcome < OUTCOMES; outcome++) {
		snprintf(label, sizeof(label), "outcome=\"%s\"", outcome_names[outcome]);
		exposition_sample(out, "spanbpf_push_windows_total", label, "",
				  (double)counts.windows[outcome]);
	}
	write_rows(out, rows, ARRAY_LENGTH(rows));
}

static void write_agent(struct exposition *out, const struct store *store,
			const struct process_usage *own, const struct history_state *history)
{
	const struct agent_status *status = store_status(store);
	const struct metric_row rows[] = {
		{ "spanbpf_agent_info", "version=\"" SPANBPF_VERSION "\"", 1,
		  "The agent's version." },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"collector\"", status->cpu_seconds,
		  "The agent's own use of the CPUs." },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"network\"",
		  (double)own->cpu_nanos / NANOS_PER_SECOND, NULL },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"children\"",
		  status->child_cpu_seconds, NULL },
		{ "spanbpf_agent_resident_bytes", "process=\"collector\"",
		  (double)status->resident_bytes, "The agent's own memory." },
		{ "spanbpf_agent_resident_bytes", "process=\"network\"",
		  (double)own->resident_bytes, NULL },
		{ "spanbpf_agent_lost_windows_total", "",
		  (double)status->lost_windows + (double)store->failed_windows,
		  "Windows that were neither served nor pushed." },
		{ "spanbpf_agent_network_restarts_total", "", (double)status->net_restarts,
		  "Times that spanbpf-net was started again." },
		{ "spanbpf_agent_reloads_total", "outcome=\"done\"", (double)status->reloads,
		  "Reloads of the settings." },
		{ "spanbpf_agent_reloads_total", "outcome=\"refused\"",
		  (double)status->refused_reloads, NULL },
		{ "spanbpf_agent_settings_good", "", !status->last_reload_failed,
		  "0 if the last reload was refused." },
		{ "spanbpf_agent_series", "", (double)store->series.count,
		  "Series of paths, which max_series limits." },
		{ "spanbpf_history_bytes", "", (double)history->bytes,
		  "The size of the windows that are kept." },
		{ "spanbpf_history_evictions_total", "", (double)history->evictions,
		  "Times that the oldest of them went early, for want of room." },
		{ "spanbpf_history_on_disk", "", history->is_on_disk,
		  "0 while new windows are kept only in memory." },
		{ "spanbpf_history_failures_total", "", (double)history->failures,
		  "Times that the history's file could not be used." },
		{ "spanbpf_history_damages_total", "", (double)history->damages,
		  "Damaged files and windows that were found in the history." },
		{ "spanbpf_http_refusals_total", "cause=\"unauthorized\"",
		  (double)store->refusals[REFUSAL_UNAUTHORIZED],
		  "Requests that were turned away." },
		{ "spanbpf_http_refusals_total", "cause=\"too_slow\"",
		  (double)store->refusals[REFUSAL_TOO_SLOW], NULL },
		{ "spanbpf_http_refusals_total", "cause=\"busy\"",
		  (double)store->refusals[REFUSAL_BUSY], NULL },
		{ "spanbpf_dumps_total", "outcome=\"written\"", (double)status->written_dumps,
		  "Dumps by what became of them." },
		{ "spanbpf_dumps_total", "outcome=\"failed\"", (double)status->failed_dumps, NULL },
		{ "spanbpf_dumps_total", "outcome=\"skipped\"", (double)status->skipped_dumps,
		  NULL },
		{ "spanbpf_command_failures_total", "", (double)status->failed_commands,
		  "Times that the command for a dump failed." },
		{ "spanbpf_reports_total", "outcome=\"sent\"", (double)store->reporter.sent,
		  "Reports to the webhook." },
		{ "spanbpf_reports_total", "outcome=\"lost\"",
		  (double)status->lost_reports + (double)store->reporter.lost, NULL },
	};

	write_rows(out, rows, ARRAY_LENGTH(rows));
}

struct series_text *metrics_page_write(FILE *stream, struct store *store, enum syntax syntax,
				       uint64_t client, struct error *error)
{
	struct exposition head = { .out = stream, .syntax = syntax }, *out = &head;
	struct history_state history = history_state(&store->history);
	struct process_usage own = { 0 };
	struct series_text *paths;

	process_usage_of(getpid(), &own);
	pthread_mutex_lock(&store->lock);
	paths = series_text_new(&store->series, syntax, client, clock_nanos(CLOCK_MONOTONIC),
				error);
	series_write_targets(out, &store->series);
	write_targets(out, store_status(store));
	if (store->settings->push)
		write_push(out, pusher_counts(&store->pusher));
	pthread_mutex_lock(&store->reporter.worker.lock);
	write_agent(out, store, &own, &history);
	pthread_mutex_unlock(&store->reporter.worker.lock);
	pthread_mutex_unlock(&store->lock);
	if (exposition_finish(out, false) == 0)
		return paths;
	series_text_free(paths);
	(void)error_no_memory(error);
	return NULL;
}
