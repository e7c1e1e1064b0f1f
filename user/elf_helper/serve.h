/* SPDX-License-Identifier: MIT */
/*
 * The main function of the ELF helper. Everything in this folder runs in that process, without
 * rights, and no other folder uses libelf or libdw. code/helper/protocol.h describes the messages.
 */
#ifndef SPANBPF_ELF_HELPER_SERVE_H
#define SPANBPF_ELF_HELPER_SERVE_H

/* Answers requests on standard input, which is a socket, until the loader closes it. */
_Noreturn void elf_helper_serve(long memory_mib);

#endif
