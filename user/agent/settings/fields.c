/* SPDX-License-Identifier: MIT */
#include "agent/settings/fields.h"

/* clang-format off */
#define ONE(name, how) { .key = (name), .kind = &kind_##how }
#define ONE_OR(name, how, usual) { .key = (name), .kind = &kind_##how, .fallback = (usual) }
#define KEPT_AS(kept, name, how) { .key = (name), .kind = &kind_##how, .kept_as = (kept) }
#define LIST(name, how) { .key = (name), .kind = &kind_##how, .shape = SHAPE_LIST }
#define SECTION(name, table) { .key = (name), .shape = SHAPE_SECTION, .members = (table) }
#define SECTIONS(name, table) { .key = (name), .shape = SHAPE_SECTIONS, .members = (table) }
#define END { .key = NULL }

#define SECRET(name) \
	KEPT_AS(name, name "_file", secret_file), \
	KEPT_AS(name, name "_env", secret_variable)

#define CREDENTIALS \
	ONE("user", header), \
	SECRET("password"), ONE("password", bare_secret), \
	SECRET("token"), ONE("token", bare_secret), \
	KEPT_AS("cert", "cert_file", contents), \
	KEPT_AS("key", "key_file", contents)

#define CLIENT \
	ONE("url", text), SECRET("url"), \
	CREDENTIALS, \
	KEPT_AS("ca", "ca_file", contents), \
	ONE("insecure", switch), \
	{ .key = "headers", .kind = &kind_header, .shape = SHAPE_MAP }, \
	{ .key = "header_files", .kind = &kind_secret_file, .shape = SHAPE_MAP }, \
	ONE_OR("timeout", period, "10s")

static const struct field collect[] = {
	ONE("timing", timing),
	ONE("sched", switch),
	ONE("syscalls", switch),
	ONE("faults", switch),
	ONE("alloc", switch),
	ONE("counters", switch),
	ONE("why", switch),
	LIST("slow", slow),
	ONE("stacks", hertz),
	END,
};

static const struct field schedule[] = {
	ONE("duty", duty),
	ONE("start", clock),
	ONE("end", clock),
	END,
};

static const struct field target[] = {
	ONE("process", text),
	ONE("exe", path),
	ONE("cgroup", text),
	ONE("pid", pid),
	ONE("name", name),
	SECTION("collect", collect),
	SECTION("schedule", schedule),
	END,
};

static const struct field listen[] = {
	ONE_OR("address", text, "127.0.0.1:7726"),
	CREDENTIALS,
	ONE("no_auth", switch),
	ONE_OR("max_series", count, "50000"),
	LIST("labels", text),
	ONE_OR("history", period, "24h"),
	ONE_OR("history_size", size, "8MiB"),
	ONE_OR("timeout", period, "10s"),
	END,
};

static const struct field push[] = {
	CLIENT,
	ONE("name", name),
	{ .key = "tags", .kind = &kind_tag, .shape = SHAPE_MAP },
	ONE("tenant", header),
	ONE_OR("interval", period, "10s"),
	ONE_OR("spool_size", size, "64MiB"),
	ONE_OR("max_age", period, "1h"),
	END,
};

static const struct field trigger[] = {
	ONE("watch", text),
	ONE("name", name),
	ONE("target", name),
	ONE("span", text),
	ONE("min", text),
	ONE("abs", text),
	ONE("diff", percent),
	ONE_OR("warm_up", time, "30s"),
	ONE_OR("cool_down", time, "5m"),
	END,
};

static const struct field client[] = {
	CLIENT,
	END,
};

static const struct field dumps[] = {
	ONE("directory", path),
	ONE_OR("interval", period, "1s"),
	ONE_OR("before", period, "1m"),
	ONE_OR("burst", time, "10s"),
	ONE("cpu_ceiling", percent),
	ONE_OR("crashes", switch, "true"),
	ONE_OR("crash_cool_down", time, "10s"),
	ONE_OR("max_size", size, "256MiB"),
	ONE_OR("max_age", period, "7d"),
	SECTION("webhook", client),
	LIST("command", text),
	ONE_OR("command_timeout", period, "30s"),
	END,
};

const struct field agent_fields[] = {
	ONE("version", version),
	SECTIONS("targets", target),
	ONE_OR("window", period, "10s"),
	SECTION("collect", collect),
	SECTION("schedule", schedule),
	SECTION("listen", listen),
	SECTION("push", push),
	SECTIONS("triggers", trigger),
	SECTION("dumps", dumps),
	ONE_OR("run_as", text, "nobody"),
	ONE_OR("state_directory", path, "/var/lib/spanbpf"),
	END,
};

const struct field fetch_fields[] = {
	SECTION("fetch", client),
	END,
};
/* clang-format on */
