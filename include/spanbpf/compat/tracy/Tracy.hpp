/* SPDX-License-Identifier: MIT */
/* Tracy's C++ macros, as spans. Build with -Iinclude/spanbpf/compat in place of Tracy's directory.
 */
#ifndef SPANBPF_COMPAT_TRACY_HPP
#define SPANBPF_COMPAT_TRACY_HPP

#include "spanbpf_zone.h"

#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

namespace tracy
{
inline void SetThreadName(const char *)
{
}

inline void SetThreadNameWithHint(const char *, int)
{
}

inline void StartupProfiler()
{
}

inline void ShutdownProfiler()
{
}
} // namespace tracy

#ifdef SPANBPF_DISABLE

#define ZoneNamedN(zone, name, active) \
	const bool zone __attribute__((__unused__)) = false && (active);
#define ZoneTransientN(zone, name, active) ZoneNamedN(zone, name, (name) && (active))

#else

/* A zone that is not active has a mark of 0, and so ends nothing. */
#define SPANBPF_ZONE_(id, zone, active, push)                                 \
	char SPANBPF_JOIN_(spanbpf_mark_, id);                                \
	const bool zone = (active);                                           \
	spanbpf_frame *const SPANBPF_FRAME_(id) = spanbpf_free_frame_();      \
	SPANBPF_GUARD_(SPANBPF_JOIN_(spanbpf_guard_, id), SPANBPF_FRAME_(id), \
		       (zone ? (push, SPANBPF_MARK_(id)) : 0));
#define SPANBPF_NAMED_ZONE_(id, zone, name, active) \
	SPANBPF_SITE_(id, name, SPANBPF_KIND_SPAN_) \
	SPANBPF_ZONE_(id, zone, active,             \
		      SPANBPF_PUSH_(SPANBPF_FRAME_(id), SPANBPF_SITE_OF_(id), SPANBPF_MARK_(id)))
#define SPANBPF_TRANSIENT_ZONE_(id, zone, name, active) \
	SPANBPF_ZONE_(id, zone, active, spanbpf_enter_dynamic(name, SPANBPF_MARK_(id)))

#define ZoneNamedN(zone, name, active) SPANBPF_NAMED_ZONE_(__COUNTER__, zone, name, active)
#define ZoneTransientN(zone, name, active) SPANBPF_TRANSIENT_ZONE_(__COUNTER__, zone, name, active)

#endif

/* Colours and the depths of call stacks are dropped. */
#define ZoneNamed(zone, active) ZoneNamedN(zone, TracyFunction, active)
#define ZoneNamedC(zone, color, active) ZoneNamed(zone, active)
#define ZoneNamedS(zone, depth, active) ZoneNamed(zone, active)
#define ZoneNamedCS(zone, color, depth, active) ZoneNamed(zone, active)
#define ZoneNamedNC(zone, name, color, active) ZoneNamedN(zone, name, active)
#define ZoneNamedNS(zone, name, depth, active) ZoneNamedN(zone, name, active)
#define ZoneNamedNCS(zone, name, color, depth, active) ZoneNamedN(zone, name, active)

#define ZoneTransient(zone, active) ZoneNamed(zone, active)
#define ZoneTransientS(zone, depth, active) ZoneNamed(zone, active)
#define ZoneTransientNC(zone, name, color, active) ZoneTransientN(zone, name, active)
#define ZoneTransientNS(zone, name, depth, active) ZoneTransientN(zone, name, active)

#define ZoneScopedN(name) SPANBPF_SPAN(name);
#define ZoneScoped ZoneScopedN(TracyFunction)
#define ZoneScopedC(color) ZoneScoped
#define ZoneScopedS(depth) ZoneScoped
#define ZoneScopedCS(color, depth) ZoneScoped
#define ZoneScopedNC(name, color) ZoneScopedN(name)
#define ZoneScopedNS(name, depth) ZoneScopedN(name)
#define ZoneScopedNCS(name, color, depth) ZoneScopedN(name)

/* A program tests these before it makes a zone's text, which is of no use here. */
#define ZoneIsActive false
#define ZoneIsActiveV(zone) false
#define TracyIsConnected false
#define TracyIsStarted false

/* A lock is left as it is. */
#define TracyLockable(type, lock) type lock
#define TracyLockableN(type, lock, description) type lock
#define TracySharedLockable(type, lock) type lock
#define TracySharedLockableN(type, lock, description) type lock
#define LockableBase(type) type
#define SharedLockableBase(type) type

/* The rest have no meaning here. Those that may name one of Tracy's constants drop it unread. */
#define TracyNoop
#define FrameMark
#define TracyFiberLeave
#define ZoneColor(color)
#define ZoneColorV(zone, color)
#define TracyPlotConfig(...)
#define TracyMessageC(text, size, color) SPANBPF_IGNORE_(text, size)
#define TracyMessageCS(text, size, color, depth) SPANBPF_IGNORE_(text, size)
#define TracyMessageLC(text, color) SPANBPF_IGNORE_(text)
#define TracyMessageLCS(text, color, depth) SPANBPF_IGNORE_(text)
#define TracyParameterRegister(...)
#define TracySourceCallbackRegister(...)
#define ZoneText(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneTextV(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneTextF(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneTextVF(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneName(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneNameV(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneNameF(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneNameVF(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneValue(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define ZoneValueV(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define FrameMarkNamed(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define FrameMarkStart(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define FrameMarkEnd(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define FrameImage(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define LockMark(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define LockableName(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyPlot(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMessage(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMessageS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMessageL(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMessageLS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyAppInfo(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyAlloc(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyAllocS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyAllocN(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyAllocNS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFree(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFreeS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFreeN(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFreeNS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMemoryDiscard(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyMemoryDiscardS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureAlloc(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureAllocS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureAllocN(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureAllocNS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureFree(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureFreeS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureFreeN(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureFreeNS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureMemoryDiscard(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySecureMemoryDiscardS(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyParameterSetup(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracySetProgramName(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFiberEnter(...) SPANBPF_IGNORE_(__VA_ARGS__)
#define TracyFiberEnterHint(...) SPANBPF_IGNORE_(__VA_ARGS__)

#endif
