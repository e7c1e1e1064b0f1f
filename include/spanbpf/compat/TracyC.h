/* SPDX-License-Identifier: MIT */
/* Programs that were written for Tracy before 0.9 include it by this name. */
#include "tracy/TracyC.h"
