/* SPDX-License-Identifier: MIT */
/*
 * Finds the windows in a JSON text. A window is any object that has "spans". It may stand alone,
 * be in an array, or lie a few levels down in a MongoDB serverStatus reply.
 */
#ifndef SPANBPF_FORMAT_READ_JSON_READ_H
#define SPANBPF_FORMAT_READ_JSON_READ_H

#include "format/read/input.h"
#include "format/read/request.h"

int json_read(struct input *input, struct read_request *request, struct error *error);

#endif
