/* SPDX-License-Identifier: MIT */
/* Writes the JSON that the HTML page is drawn from. assets/viewer/model.js reads it. */
#ifndef SPANBPF_FORMAT_PAGES_HTML_DATA_H
#define SPANBPF_FORMAT_PAGES_HTML_DATA_H

#include "format/format.h"

format_writer html_data_write;

#endif
