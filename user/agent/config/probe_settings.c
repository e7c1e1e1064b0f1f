/* SPDX-License-Identifier: MIT */
#include "agent/config/probe_settings.h"

#include "parse/preset.h"

static int add_span(const struct span_settings *span, struct probe_choice *choice,
		    struct error *error)
{
	if (!span->func == !span->usdt)
		return error_set(error, "a span has either usdt or func; give one of them");
	if (span->func ? parse_func(span->func, choice, error)
		       : parse_usdt(span->usdt, choice, error))
		return -1;
	return span->as ? parse_as(span->as, choice, error) : 0;
}

static int add_all(const struct text_list *from, struct text_list *to, struct error *error)
{
	for (size_t index = 0; index < from->count; index++)
		if (parse_list(from->items[index], to, error))
			return -1;
	return 0;
}

int probe_settings_choose(const struct collect_settings *collect, struct probe_choice *choice,
			  struct dotted_key *key, struct error *error)
{
	for (size_t index = 0; index < collect->presets.count; index++) {
		*key = dotted_key_at("presets", index);
		if (parse_preset(collect->presets.items[index], choice, error))
			return -1;
	}
	for (size_t index = 0; index < collect->spans.count; index++) {
		*key = dotted_key_at("spans", index);
		if (add_span(&collect->spans.items[index], choice, error))
			return -1;
	}
	if (collect->budget_percent > 0)
		choice->budget_percent = collect->budget_percent;
	return add_all(&collect->excluded, &choice->excluded, error)
		       ? -1
		       : add_all(&collect->idle, &choice->idle, error);
}
