/* SPDX-License-Identifier: MIT */
#include "collect/kernel/calibrate.h"

#include "cli/io/report.h"
#include "cli/io/sink.h"
#include "collect/kernel/machine.h"
#include "json/writer.h"

struct costs {
	enum span_clock clock;
	struct calibration calibration;
	double clock_reads_nanos;
};

/* Measuring a trap needs the right to set a uprobe. The other costs are reported without it. */
static int measure(struct costs *costs, struct error *error)
{
	struct timebase timebase;
	struct error no_trap;
	struct instant now;

	timebase_start(&timebase);
	costs->clock = calibrate_default_clock();
	costs->clock_reads_nanos = calibrate_clock_reads(costs->clock);
	if (calibrate_spans(costs->clock, true, NULL, &costs->calibration, error))
		return -1;
	if (machine_is_ready(&no_trap) || calibrate_trap(&costs->calibration, NULL, &no_trap))
		log_line("warning: the trap was not measured: %s", no_trap.message);
	now = instant_now();
	timebase_refine(&timebase, &now);
	costs->calibration.cycles_per_second =
		timebase.cycles_per_nano[costs->clock] * NANOS_PER_SECOND;
	return 0;
}

static void write_json(FILE *out, const struct costs *costs)
{
	const struct calibration *calibration = &costs->calibration;
	struct json_writer json = { .out = out };

	json_open_object(&json, NULL);
	json_put_string(&json, "clock",
			costs->clock == SPAN_CLOCK_COUNTER ? "counter" : "monotonic");
	json_put_fixed(&json, "cyclesPerSecond", calibration->cycles_per_second, 0);
	json_put_fixed(&json, "clockReadsNanos", costs->clock_reads_nanos, 2);
	json_put_fixed(&json, "narrowNanos", calibration->narrow_nanos, 2);
	json_put_fixed(&json, "wideNanos", calibration->wide_nanos, 2);
	json_put_fixed(&json, "untimedNanos", calibration->untimed_nanos, 2);
	if (calibration->trap_nanos > 0)
		json_put_fixed(&json, "trapNanos", calibration->trap_nanos, 0);
	json_close_object(&json);
	putc('\n', out);
}

static void write_text(FILE *out, const struct costs *costs)
{
	const struct calibration *calibration = &costs->calibration;
	const struct {
		const char *name;
		double nanos;
	} rows[] = {
		{ "two clock reads", costs->clock_reads_nanos },
		{ "span, narrow node", calibration->narrow_nanos },
		{ "span, wide node", calibration->wide_nanos },
		{ "span, untimed", calibration->untimed_nanos },
		{ "trap into BPF", calibration->trap_nanos },
	};

	fprintf(out, "%-18s %s, %.3f GHz\n", "clock",
		costs->clock == SPAN_CLOCK_COUNTER ? "cycle counter" : "CLOCK_MONOTONIC",
		calibration->cycles_per_second / 1e9);
	for (size_t index = 0; index < sizeof(rows) / sizeof(rows[0]); index++)
		if (rows[index].nanos > 0)
			fprintf(out, "%-18s %6.1f ns  %5.2f x\n", rows[index].name,
				rows[index].nanos, rows[index].nanos / costs->clock_reads_nanos);
}

static int calibrate(const struct options *options, bool json, struct output *output,
		     struct error *error)
{
	struct costs costs = { 0 };
	FILE *out;

	if (output_open(output, options->output_path, error) || measure(&costs, error))
		return -1;
	out = output_stream(output, error);
	if (!out)
		return -1;
	(json ? write_json : write_text)(out, &costs);
	return output_flush(output, error);
}

static int run(const struct options *options)
{
	struct output output;
	struct error error;
	bool json;
	int status;

	if (options->operand_count)
		return report_usage("calibrate takes no '%s'; see `spanbpf calibrate --help`",
				    options->operands[0]);
	status = sink_wants_json(options, &json);
	if (status)
		return status;
	if (calibrate(options, json, &output, &error))
		status = report_failure(&error);
	output_close(&output);
	return status;
}

const struct command calibrate_command = {
	.name = "calibrate",
	.bit = COMMAND_CALIBRATE,
	.summary = "measure what a span costs on this machine",
	.usage = "calibrate [OPTION]...",
	.description =
		"Measures a span and a trap, as attach and run do before they collect. The trap needs root.",
	.example = "sudo spanbpf calibrate",
	.run = run,
};
