/* SPDX-License-Identifier: MIT */
#include "collect/pools/audience.h"

#include "collect/arena/capture.h"
#include "collect/arena/shared_file.h"

#include <errno.h>
#include <signal.h>

/* The program cannot see the locks, so it takes a killed loader to be there until another comes. */
static bool is_there(const struct pool_reader *reader, uint32_t index, uint64_t newest_serial,
		     uint32_t pid)
{
	if (index == LEASE_OWN)
		return (pid_t)pid > 0 && (kill((pid_t)pid, 0) == 0 || errno != ESRCH);
	return SHARED_READ(reader->table->leases[index].serial) - 1 < newest_serial &&
	       (reader->table_file < 0 ||
		shared_file_is_locked(reader->table_file, LEASE_HOLDER_BYTE(index)));
}

bool reader_others_are_in(const struct pool_reader *reader, uint32_t audience,
			  uint64_t newest_serial, uint32_t pid)
{
	for (audience &= ~(1U << reader->index); audience; audience &= audience - 1)
		if (is_there(reader, (uint32_t)__builtin_ctz(audience), newest_serial, pid))
			return true;
	return false;
}
