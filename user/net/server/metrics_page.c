/* SPDX-License-Identifier: MIT */
/* /metrics: the paths' series, then the agent's own losses and cost. hub.h declares this. */
#include "base/array.h"
#include "base/now.h"
#include "net/metrics/exposition.h"
#include "net/store/store.h"
#include "os/process.h"

#include <unistd.h>

/* A row with no help goes on with the family above it. */
struct row {
	const char *name, *label;
	double value;
	const char *help;
};

static void write_rows(FILE *out, const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		if (row->help)
			exposition_family(out, row->name, row->help);
		exposition_sample(out, row->name, row->label, "", row->value);
	}
}

static void write_targets(FILE *out, const json_t *targets)
{
	static const struct {
		const char *key, *name, *help;
	} columns[] = {
		{ "processes", "spanbpf_target_processes", "Processes that are the target's." },
		{ "attached", "spanbpf_target_attached_processes",
		  "Those of them that are being profiled." },
		{ "on", "spanbpf_target_on", "1 while its schedule is on." },
		{ "failures", "spanbpf_target_failures_total",
		  "Times that attaching or collecting has failed." },
	};
	char label[TARGET_NAME_BYTES + 16];
	size_t index;
	json_t *target;

	for (size_t column = 0; column < ARRAY_LENGTH(columns); column++) {
		exposition_family(out, columns[column].name, columns[column].help);
		json_array_foreach(targets, index, target) {
			snprintf(label, sizeof(label), "target=\"%s\"",
				 setting_text(target, "name"));
			exposition_sample(out, columns[column].name, label, "",
					  setting_real(target, columns[column].key));
		}
	}
}

static void write_push(FILE *out, struct push_counts counts)
{
	const struct row rows[] = {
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

static void write_agent(FILE *out, const struct hub *hub, const struct process_usage *own)
{
	const json_t *status = hub->status;
	const struct row rows[] = {
		{ "spanbpf_agent_info", "version=\"" SPANBPF_VERSION "\"", 1,
		  "The agent's version." },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"collector\"",
		  setting_real(status, "cpuSeconds"), "The agent's own use of the CPUs." },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"network\"",
		  (double)own->cpu_nanos / NANOS_PER_SECOND, NULL },
		{ "spanbpf_agent_cpu_seconds_total", "process=\"children\"",
		  setting_real(status, "childCpuSeconds"), NULL },
		{ "spanbpf_agent_resident_bytes", "process=\"collector\"",
		  setting_real(status, "residentBytes"), "The agent's own memory." },
		{ "spanbpf_agent_resident_bytes", "process=\"network\"",
		  (double)own->resident_bytes, NULL },
		{ "spanbpf_agent_lost_windows_total", "",
		  setting_real(status, "lostWindows") + (double)hub->failed_windows,
		  "Windows that were neither served nor pushed." },
		{ "spanbpf_agent_network_restarts_total", "", setting_real(status, "restarts"),
		  "Times that spanbpf-net was started again." },
		{ "spanbpf_agent_reloads_total", "outcome=\"done\"",
		  setting_real(status, "reloads"), "Reloads of the settings." },
		{ "spanbpf_agent_reloads_total", "outcome=\"refused\"",
		  setting_real(status, "refusedReloads"), NULL },
		{ "spanbpf_agent_settings_good", "",
		  !status || setting_real(status, "goodSettings"),
		  "0 if the last reload was refused." },
		{ "spanbpf_agent_series", "", (double)hub->series.count,
		  "Series of paths, which max_series limits." },
		{ "spanbpf_history_bytes", "", (double)archive_bytes(&hub->archive),
		  "The size of the windows that are kept." },
		{ "spanbpf_history_evictions_total", "", (double)hub->archive.evicted,
		  "Times that the oldest of them went early, for want of room." },
		{ "spanbpf_http_refusals_total", "cause=\"unauthorized\"",
		  (double)hub->refusals[REFUSAL_UNAUTHORIZED], "Requests that were turned away." },
		{ "spanbpf_http_refusals_total", "cause=\"too_slow\"",
		  (double)hub->refusals[REFUSAL_TOO_SLOW], NULL },
		{ "spanbpf_http_refusals_total", "cause=\"busy\"",
		  (double)hub->refusals[REFUSAL_BUSY], NULL },
		{ "spanbpf_dumps_total", "outcome=\"written\"",
		  setting_real(status, "writtenDumps"), "Dumps by what became of them." },
		{ "spanbpf_dumps_total", "outcome=\"failed\"", setting_real(status, "failedDumps"),
		  NULL },
		{ "spanbpf_dumps_total", "outcome=\"skipped\"",
		  setting_real(status, "skippedDumps"), NULL },
		{ "spanbpf_command_failures_total", "", setting_real(status, "failedCommands"),
		  "Times that the command for a dump failed." },
		{ "spanbpf_reports_total", "outcome=\"sent\"", (double)hub->reporter.sent,
		  "Reports to the webhook." },
		{ "spanbpf_reports_total", "outcome=\"lost\"",
		  setting_real(status, "lostReports") + (double)hub->reporter.lost, NULL },
	};

	write_rows(out, rows, ARRAY_LENGTH(rows));
}

struct series_text *hub_write_metrics(FILE *out, struct hub *hub, struct error *error)
{
	struct process_usage own = { 0 };
	struct series_text *paths;

	process_usage_of(getpid(), &own);
	pthread_mutex_lock(&hub->lock);
	paths = series_text_new(&hub->series, clock_nanos(CLOCK_MONOTONIC), error);
	series_write_targets(out, &hub->series);
	write_targets(out, setting(hub->status, "targets"));
	if (setting(hub->settings, "push"))
		write_push(out, pusher_counts(&hub->pusher));
	pthread_mutex_lock(&hub->reporter.worker.lock);
	write_agent(out, hub, &own);
	pthread_mutex_unlock(&hub->reporter.worker.lock);
	pthread_mutex_unlock(&hub->lock);
	return paths;
}
