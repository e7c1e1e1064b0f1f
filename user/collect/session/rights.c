/* SPDX-License-Identifier: MIT */
#include "collect/session/rights.h"

#include "collect/kernel/machine.h"

#include <string.h>

static const char *option_that_needs_bpf(const struct session_options *options)
{
	if (options->probes.rule_count && !options->patch)
		return probe_choice_has_pairs(&options->probes) ? "--usdt" : "--func";
	return options->every_event ? "--every-event" : NULL;
}

int rights_check_options(const struct session_options *options, struct error *error)
{
	return options->no_bpf && option_that_needs_bpf(options)
		       ? error_set(error, "%s needs BPF and root; leave it or --no-bpf out",
				   option_that_needs_bpf(options))
		       : 0;
}

int rights_fit_options(struct session_options *options, struct error *notice, struct error *error)
{
	if (options->no_bpf || machine_is_ready(error) == 0)
		return rights_check_options(options, error);
	if (option_that_needs_bpf(options))
		return error_prefix(error, "%s needs BPF", option_that_needs_bpf(options));
	options->no_bpf = true;
	error_format(
		notice,
		"going on without BPF (%.*s); root would add kernelCount, --func, system calls, and who blocked a span",
		(int)strcspn(error->message, ";"), error->message);
	return 0;
}
