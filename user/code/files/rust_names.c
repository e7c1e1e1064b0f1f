/* SPDX-License-Identifier: MIT */
#include "code/files/rust_names.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* Keeps libiberty's header from declaring a basename of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define HASH_START "17h"
#define HASH_DIGITS 16
#define RUST_NAME_BYTES 4096

/* A short v0 symbol can refer back to itself until its name is gigabytes long. */
struct rust_name {
	char text[RUST_NAME_BYTES];
	size_t length;
	jmp_buf when_full;
};

/* Returns the length of the symbol without a suffix such as ".llvm.123", or 0 if it is not Rust's.
 */
static size_t mangled_length(const char *symbol)
{
	if (strncmp(symbol, "_R", 2) == 0 && isupper((unsigned char)symbol[2]))
		return strcspn(symbol, ".$@");
	if (strncmp(symbol, "_ZN", 3) != 0)
		return 0;
	for (const char *hash = symbol; (hash = strstr(hash, HASH_START));) {
		hash += strlen(HASH_START);
		if (strspn(hash, "0123456789abcdef") == HASH_DIGITS && hash[HASH_DIGITS] == 'E' &&
		    strchr(".@", hash[HASH_DIGITS + 1]))
			return (size_t)(hash - symbol) + HASH_DIGITS + 1;
	}
	return 0;
}

bool rust_is_mangled(const char *symbol)
{
	return mangled_length(symbol) > 0;
}

static void add_text(const char *text, size_t length, void *context)
{
	struct rust_name *name = context;

	if (length > sizeof(name->text) - name->length)
		longjmp(name->when_full, 1);
	memcpy(name->text + name->length, text, length);
	name->length += length;
}

/* A name that is too long is cut. */
static bool fill(struct rust_name *name, const char *symbol)
{
	if (setjmp(name->when_full))
		return true;
	return rust_demangle_callback(symbol, DMGL_NO_OPTS, add_text, name);
}

char *rust_demangle_name(const char *symbol)
{
	size_t length = mangled_length(symbol);
	char *bare = length ? strndup(symbol, length) : NULL, *text;
	struct rust_name name;

	name.length = 0;
	text = bare && fill(&name, bare) && name.length ? strndup(name.text, name.length) : NULL;
	free(bare);
	return text;
}
