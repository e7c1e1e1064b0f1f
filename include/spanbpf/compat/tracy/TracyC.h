/* SPDX-License-Identifier: MIT */
/* Tracy's C macros, as spans. Build with -Iinclude/spanbpf/compat in place of Tracy's directory. */
#ifndef SPANBPF_COMPAT_TRACYC_H
#define SPANBPF_COMPAT_TRACYC_H

#include "spanbpf_zone.h"

#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

/* A program may copy it, and end the zone in another function. */
typedef struct spanbpf_zone {
	struct spanbpf_frame *frame;
	uintptr_t mark; /* 0 for a zone that is not active */
} TracyCZoneCtx;

typedef struct spanbpf_no_lock *TracyCLockCtx;

#ifdef SPANBPF_DISABLE

#define TracyCZoneN(zone, name, active) TracyCZoneCtx zone = { NULL, sizeof(!(active)) };
#define TracyCZoneEnd(zone) SPANBPF_IGNORE_(zone);

#else

/* No two open zones of a thread have the same frame, site and place on the call stack. */
SPANBPF_INLINE_ TracyCZoneCtx spanbpf_begin_zone_(struct spanbpf_site *site, int active,
						  uintptr_t place)
{
	TracyCZoneCtx zone = { NULL, 0 };

	if (!active)
		return zone;
	zone.frame = spanbpf_free_frame_();
	zone.mark = SPANBPF_UNSCOPED_ | ((uintptr_t)zone.frame * 31 + (uintptr_t)site * 7 + place);
	SPANBPF_PUSH_(zone.frame, site, zone.mark);
	return zone;
}

#define SPANBPF_C_ZONE_(id, zone, name, active)     \
	SPANBPF_SITE_(id, name, SPANBPF_KIND_SPAN_) \
	char SPANBPF_JOIN_(spanbpf_mark_, id);      \
	TracyCZoneCtx zone =                        \
		spanbpf_begin_zone_(SPANBPF_SITE_OF_(id), !!(active), SPANBPF_MARK_(id));

#define TracyCZoneN(zone, name, active) SPANBPF_C_ZONE_(__COUNTER__, zone, name, active)
#define TracyCZoneEnd(zone) spanbpf_end_zone_(zone);

SPANBPF_INLINE_ void spanbpf_end_zone_(TracyCZoneCtx zone)
{
	spanbpf_close_(zone.frame, zone.mark);
}

#endif

/* Colours and the depths of call stacks are dropped. */
#define TracyCZone(zone, active) TracyCZoneN(zone, __func__, active)
#define TracyCZoneC(zone, color, active) TracyCZone(zone, active)
#define TracyCZoneS(zone, depth, active) TracyCZone(zone, active)
#define TracyCZoneCS(zone, color, depth, active) TracyCZone(zone, active)
#define TracyCZoneNC(zone, name, color, active) TracyCZoneN(zone, name, active)
#define TracyCZoneNS(zone, name, depth, active) TracyCZoneN(zone, name, active)
#define TracyCZoneNCS(zone, name, color, depth, active) TracyCZoneN(zone, name, active)

/* The rest have no meaning here. In Tracy each ends with its own semicolon. */
#define TracyCIsConnected 0
#define TracyCIsStarted 0
#define TracyCBeginSamplingProfiling() 0
#define TracyCEndSamplingProfiling()
#define TracyCFrameMark
#define TracyCFiberLeave
#define TracyCPlotConfig(...)
#define TracyCLockAnnounce(lock) lock = NULL;
#define TracyCZoneText(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCZoneName(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCZoneColor(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCZoneValue(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSetThreadName(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFrameMarkNamed(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFrameMarkStart(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFrameMarkEnd(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFrameImage(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCPlot(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCPlotF(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCPlotI(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCAppInfo(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessage(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageL(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageLS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageC(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageCS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageLC(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMessageLCS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCAlloc(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCAllocS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCAllocN(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCAllocNS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFree(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFreeS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFreeN(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFreeNS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMemoryDiscard(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCMemoryDiscardS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureAlloc(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureAllocS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureAllocN(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureAllocNS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureFree(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureFreeS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureFreeN(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureFreeNS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureMemoryDiscard(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCSecureMemoryDiscardS(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockTerminate(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockBeforeLock(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockAfterLock(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockAfterUnlock(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockAfterTryLock(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockMark(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCLockCustomName(...) SPANBPF_IGNORE_(__VA_ARGS__);
#define TracyCFiberEnter(...) SPANBPF_IGNORE_(__VA_ARGS__);

#endif
