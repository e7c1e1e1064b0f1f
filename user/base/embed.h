/* SPDX-License-Identifier: MIT */
/* Builds a text file into the program as a C string. The Makefile lists it as a dependency. */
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
