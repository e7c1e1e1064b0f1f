/* SPDX-License-Identifier: MIT */
/*
 * Builds a text file into the program as a C string. The compiler does not see the file, so the
 * Makefile must list it as a dependency of the object.
 */
#ifndef SPANBPF_BASE_EMBED_H
#define SPANBPF_BASE_EMBED_H

#define EMBED_TEXT(symbol, file)                                          \
	__asm__(".pushsection .rodata\n"                                  \
		".globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" \
		".incbin \"" file "\"\n"                                  \
		".byte 0\n"                                               \
		".popsection\n");                                         \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

#endif
