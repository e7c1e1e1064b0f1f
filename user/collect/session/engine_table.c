/* SPDX-License-Identifier: MIT */
#include "collect/session/engine_table.h"

#include "collect/engines/functions/functions.h"
#include "collect/engines/marked/marked.h"

const struct engine_type *const engine_table[] = {
	&functions_engine,
	&marked_engine,
	NULL,
};

const struct engine_type *engine_table_choose(const struct session_options *options)
{
	const struct engine_type *const *row = engine_table;

	while (row[1] && !row[0]->is_chosen(options))
		row++;
	return *row;
}
