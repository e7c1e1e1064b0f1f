/* SPDX-License-Identifier: MIT */
#include "agent/settings/schema.h"

#include <stddef.h>
#include <string.h>

/* clang-format off */
/* Each table defines OF as the struct that it describes. */
#define AT(name, member) .key = (name), .offset = offsetof(OF, member)
#define ONE(name, member, how) { AT(name, member), .kind = &kind_##how }
#define ONE_OR(name, member, how, text) \
	{ AT(name, member), .kind = &kind_##how, .default_text = (text) }
#define FROM(name, ending, member, how) \
	{ AT(name ending, member), .kind = &kind_##how, .common_key = (name) }
#define LIST(name, member, how) \
	{ AT(name, member), .shape = SHAPE_LIST, .kind = &kind_##how, .section = &schema_text }
#define MAP(name, member, how) \
	{ AT(name, member), .shape = SHAPE_MAP, .kind = &kind_##how, .section = &schema_pair }
#define SECTION(name, member, table) \
	{ AT(name, member), .shape = SHAPE_SECTION, .section = &schema_##table }
#define SECTIONS(name, member, table) \
	{ AT(name, member), .shape = SHAPE_SECTIONS, .section = &schema_##table }
#define DERIVED(member, ...) { AT("", member), .is_derived = true, __VA_ARGS__ }
#define FIELDS(...) { (const struct field[]){ __VA_ARGS__ { .key = NULL } }, sizeof(OF) }

#define SECRET(name, member) \
	FROM(name, "_file", member, secret_file), \
	FROM(name, "_env", member, secret_variable)

/* NOLINTBEGIN(bugprone-macro-parentheses): `in` names a member */
#define CREDENTIALS(in) \
	ONE("user", in.user, header), \
	SECRET("password", in.password), ONE("password", in.password, bare_secret), \
	SECRET("token", in.token), ONE("token", in.token, bare_secret), \
	FROM("cert", "_file", in.cert, contents), \
	FROM("key", "_file", in.key, contents)
/* NOLINTEND(bugprone-macro-parentheses) */

#define CLIENT \
	ONE("url", client.url, text), SECRET("url", client.url), \
	CREDENTIALS(client.credentials), \
	FROM("ca", "_file", client.ca, contents), \
	ONE("insecure", client.insecure, switch), \
	MAP("headers", client.headers, header), \
	MAP("header_files", client.secret_headers, secret_file), \
	ONE_OR("timeout", client.timeout_nanos, period, "10s")

#define OF const char *
static const struct section schema_text = FIELDS(
	{ .key = "", .kind = &kind_text },
);
#undef OF

#define OF struct pair
static const struct section schema_pair = FIELDS(
	ONE("name", name, text),
	ONE("value", value, text),
);
#undef OF

#define OF struct span_settings
static const struct section schema_span = FIELDS(
	ONE("func", func, text),
	ONE("usdt", usdt, text),
	ONE("as", as, text),
);
#undef OF

#define OF struct collect_settings
const struct section schema_collect = FIELDS(
	ONE_OR("timing", sampled, timing, "sampled"),
	ONE("sched", sched, switch),
	ONE("syscalls", syscalls, switch),
	ONE("faults", faults, switch),
	ONE("alloc", alloc, switch),
	ONE("counters", counters, switch),
	ONE("why", why, why),
	LIST("slow", slow, slow),
	ONE("stacks", stack_hertz, hertz),
	ONE("kernel_stacks", kernel_stacks, switch),
	ONE("no_inlines", no_inlines, switch),
	SECTIONS("spans", spans, span),
	ONE("patch", patch, switch),
	LIST("presets", presets, text),
	LIST("exclude", excluded, text),
	LIST("idle", idle, text),
	ONE("budget", budget_percent, percent),
	DERIVED(watched, .shape = SHAPE_LIST, .section = &schema_text),
);
#undef OF

#define OF struct schedule_settings
static const struct section schema_schedule = FIELDS(
	ONE("duty", duty, duty),
	ONE("start", start_second, clock),
	ONE("end", end_second, clock),
);
#undef OF

#define OF struct target_settings
static const struct section schema_target = FIELDS(
	ONE("process", process, text),
	ONE("exe", exe, path),
	ONE("cgroup", cgroup, text),
	ONE("pid", pid, pid),
	ONE("name", name, name),
	{ AT("collect", collect), .shape = SHAPE_SECTION, .section = &schema_collect,
	  .inherits_collect = true },
	SECTION("schedule", schedule, schedule),
);
#undef OF

#define OF struct listen_settings
const struct section schema_listen = FIELDS(
	ONE_OR("address", address, text, "127.0.0.1:7726"),
	CREDENTIALS(credentials),
	ONE("no_auth", no_auth, switch),
	ONE_OR("max_series", max_series, count, "50000"),
	LIST("labels", labels, text),
	ONE_OR("history", history_nanos, period, "7d"),
	ONE_OR("history_size", history_bytes, size, "256MiB"),
	ONE_OR("timeout", timeout_nanos, period, "10s"),
);
#undef OF

#define OF struct push_settings
const struct section schema_push = FIELDS(
	CLIENT,
	ONE("name", name, name),
	MAP("tags", tags, tag),
	ONE("tenant", client.tenant, header),
	ONE_OR("interval", interval_nanos, period, "10s"),
	ONE_OR("spool_size", spool_bytes, size, "64MiB"),
	ONE_OR("max_age", max_age_nanos, period, "1h"),
);
#undef OF

#define OF struct trigger_settings
const struct section schema_trigger = FIELDS(
	ONE("watch", watch, text),
	ONE("name", name, name),
	ONE("target", target, name),
	ONE("span", span, text),
	ONE("min", min.text, text),
	ONE("abs", abs.text, text),
	ONE("diff", diff_percent, percent),
	ONE_OR("warm_up", warm_up_nanos, time, "30s"),
	ONE_OR("cool_down", cool_down_nanos, time, "5m"),
);
#undef OF

#define OF struct webhook_settings
static const struct section schema_webhook = FIELDS(
	CLIENT,
);
#undef OF

#define OF struct dump_settings
const struct section schema_dumps = FIELDS(
	ONE("directory", directory, path),
	ONE_OR("interval", interval_nanos, period, "1s"),
	ONE_OR("before", before_nanos, period, "1m"),
	ONE_OR("burst", burst_nanos, time, "10s"),
	ONE("cpu_ceiling", cpu_ceiling_percent, percent),
	ONE_OR("crashes", crashes, switch, "true"),
	ONE_OR("crash_cool_down", crash_cool_down_nanos, time, "10s"),
	ONE_OR("max_size", max_bytes, size, "256MiB"),
	ONE_OR("max_age", max_age_nanos, period, "7d"),
	SECTION("webhook", webhook, webhook),
	LIST("command", command, text),
	ONE_OR("command_timeout", command_timeout_nanos, period, "30s"),
);
#undef OF

#define OF struct fetch_settings
static const struct section schema_request = FIELDS(
	CLIENT,
	DERIVED(target, .kind = &kind_text),
	DERIVED(duration_nanos, .kind = &kind_time),
	DERIVED(last_nanos, .kind = &kind_time),
);
#undef OF

#define OF struct settings
const struct section schema_agent = FIELDS(
	ONE("version", version, version),
	SECTIONS("targets", targets, target),
	ONE_OR("window", window_nanos, period, "10s"),
	SECTION("collect", collect, collect),
	SECTION("schedule", schedule, schedule),
	SECTION("listen", listen, listen),
	SECTION("push", push, push),
	SECTIONS("triggers", triggers, trigger),
	SECTION("dumps", dumps, dumps),
	ONE_OR("run_as", run_as, text, "nobody"),
	ONE("state_directory", state_directory, path),
	ONE("no_bpf", no_bpf, switch),
	DERIVED(fetch, .shape = SHAPE_SECTION, .section = &schema_request),
);
#undef OF

#define OF struct settings
const struct section schema_fetch = FIELDS(
	SECTION("fetch", fetch, request),
);
#undef OF

/* clang-format on */

const struct field *schema_find(const struct section *section, const char *key)
{
	for (const struct field *field = section->fields; field->key; field++)
		if (!field->is_derived && strcmp(field->key, key) == 0)
			return field;
	return NULL;
}

int schema_read_value(struct settings *settings, const struct value_kind *kind, const char *text,
		      void *member, struct error *error)
{
	char *copy = NULL;

	if (kind->bytes)
		return kind->read(text, member, error);
	if (kind->read(text, &copy, error) || !settings_adopt(settings, copy, error))
		return -1;
	*(const char **)member = copy;
	return 0;
}

int schema_set_defaults(struct settings *settings, const struct section *section, void *members,
			struct error *error)
{
	for (const struct field *field = section->fields; field->key; field++) {
		char *member = (char *)members + field->offset;

		if (field->shape == SHAPE_ONE && field->kind->unset)
			memcpy(member, field->kind->unset, field->kind->bytes);
		if (field->default_text &&
		    schema_read_value(settings, field->kind, field->default_text, member, error))
			return -1;
	}
	return 0;
}

void *schema_new_section(struct settings *settings, const struct section *section,
			 struct error *error)
{
	void *members = settings_allocate(settings, 1, section->bytes, error);

	return members && schema_set_defaults(settings, section, members, error) == 0 ? members
										      : NULL;
}
