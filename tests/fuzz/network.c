/* SPDX-License-Identifier: MIT */
/* The input is a file in the spool, and also a request's parameters. */
#include "fuzz.h"
#include "net/push/spool.h"
#include "net/server/query.h"

#include <string.h>

static void read_as_upload(const uint8_t *data, size_t size)
{
	struct upload upload = { .bytes = size, .memory = file_holding(data, size) };
	struct spool spool = { .directory = -1,
			       .items = &upload,
			       .count = 1,
			       .bytes = size,
			       .bytes_in_memory = size };
	struct error error;

	for (bool goes_on = true; goes_on;) {
		struct upload_part part;

		goes_on = spool_read_part(&spool, &part, &error) == 0 && !part.is_only &&
			  spool_drop_part(&spool, &part, &error) == 0;
		json_decref(part.header);
		blob_drop(part.body);
	}
	close(upload.memory);
}

static void read_as_query(char *text)
{
	struct query query;
	struct error error;

	query_init(&query, text[0] & 1);
	for (char *value; (value = strsep(&text, "&"));) {
		const char *key = strsep(&value, "=");

		query_add(&query, key, value, &error);
	}
	query_check(&query, &error);
	query_release(&query);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	if (!text)
		abort();
	read_as_upload(data, size);
	read_as_query(text);
	free(text);
	return 0;
}
