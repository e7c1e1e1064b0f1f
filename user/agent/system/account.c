/* SPDX-License-Identifier: MIT */
#include "agent/system/account.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#define NOBODY 65534

int account_find(struct account *account, const char *name, struct error *error)
{
	const struct passwd *user = getpwnam(name);
	char *end;
	unsigned long number = strtoul(name, &end, 10);

	/* A container may have no list of users. */
	if (!user && strcmp(name, "nobody") == 0)
		number = NOBODY;
	else if (!user && (*end || number > INT_MAX))
		return error_set(error, "there is no user '%s'; make it, or name another", name);
	*account = user ? (struct account){ user->pw_uid, user->pw_gid }
			: (struct account){ (uid_t)number, (gid_t)number };
	return account->uid && account->gid
		       ? 0
		       : error_set(
				 error,
				 "the network is not to be met as root; name a user with no powers, such as nobody");
}
