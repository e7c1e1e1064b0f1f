/* SPDX-License-Identifier: MIT */
/*
 * spanbpf: mark a scope, ship it, and profile it later with `spanbpf attach -p PID`.
 *
 *   SPANBPF_SPAN("name");         a span to the end of the enclosing block
 *   SPANBPF_FUNC();               the same, named after the function
 *   SPANBPF_ENTER(var, "name");   the same, with a guard called var
 *   SPANBPF_LEAVE(var);           ends that span now; a second call does nothing
 *   SPANBPF_SPAN_DYNAMIC(str);    a span named at run time; the text is copied
 *   SPANBPF_LABEL("key", str);    labels the spans entered in the rest of the block
 *   SPANBPF_ID(number);           a request id for the open span, kept only with slow calls
 *   SPANBPF_WAIT("name");         a span that waits for work; views leave its time out
 *   SPANBPF_RECORD("name", t);    a wait that began at t = SPANBPF_NOW(), on any thread
 *   SPANBPF_RESUME(&fiber);       a fiber or a coroutine is about to run: its spans go on
 *   SPANBPF_SUSPEND(&fiber);      it has stopped: its open spans wait in `fiber`
 *
 * With -DSPANBPF_DISABLE they compile to nothing and need no library.
 * With -DSPANBPF_COMPACT each is less code, and costs a little more under `--timing sampled`.
 * The macros are the interface. Everything else here is what they expand to.
 */
#ifndef SPANBPF_H
#define SPANBPF_H

#include <stdint.h>

/* A span takes 32 of them; a dynamic one or a label, 40 more and its text. */
#ifndef SPANBPF_FIBER_BYTES
#define SPANBPF_FIBER_BYTES 1024
#endif

/* The open spans of a fiber that is not running. It starts as zeros, and needs no freeing. */
struct spanbpf_fiber {
#ifdef SPANBPF_DISABLE
	uint64_t words[1];
#else
	uint64_t words[SPANBPF_FIBER_BYTES / 8];
#endif
};

#ifdef SPANBPF_DISABLE

#define SPANBPF_SPAN(name) ((void)sizeof(name))
#define SPANBPF_FUNC() ((void)0)
#define SPANBPF_ENTER(var, name) ((void)sizeof(name))
#define SPANBPF_LEAVE(var) ((void)0)
#define SPANBPF_SPAN_DYNAMIC(str) ((void)sizeof(!!(str)))
#define SPANBPF_LABEL(key, str) ((void)sizeof(key), (void)sizeof(!!(str)))
#define SPANBPF_ID(number) ((void)sizeof(!(number)))
#define SPANBPF_WAIT(name) ((void)sizeof(name))
#define SPANBPF_RECORD(name, start) ((void)sizeof(name), (void)sizeof(!(start)))
#define SPANBPF_NOW() UINT64_C(0)
#define SPANBPF_RESUME(fiber) ((void)sizeof((fiber)->words))
#define SPANBPF_SUSPEND(fiber) ((void)sizeof((fiber)->words))

#else

/*
 * A site is a static variable, which C frowns on in an `inline` function because each file gets
 * its own. That is harmless here, and this is gcc's only way to turn the warning off.
 */
#if !defined(__cplusplus) && !defined(__clang__)
#pragma GCC system_header
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* `spanbpf list` finds the sites in an ELF file's data by this word. */
#define SPANBPF_SITE_MAGIC 0x31d7b9e5f3a8c6a1ULL

/* The low byte of a site's flags. */
enum {
	SPANBPF_KIND_SPAN_,
	SPANBPF_KIND_WAIT_,
	SPANBPF_KIND_RECORD_
};

/* A site: one use of a macro in the source code. */
struct spanbpf_site {
	uint64_t magic;
	uint64_t name_hash; /* 0 until the runtime first needs it */
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t flags;
};

/* One entry of a thread's stack of open spans. */
struct spanbpf_frame {
	struct spanbpf_site *site;
	uintptr_t mark; /* an address in the span's scope: its identity while it is open */
	/*
	 * Pushing or popping this frame needs the runtime if the word at `gate` is not 0. In an
	 * idle thread that word is the semaphores. It is not volatile, so a leave and the next
	 * enter can share a test. Each span still tests it afresh, because a push may alias it.
	 */
	const uint64_t *gate;
	void *node;
};

/* A gate with this value lets a call be counted inline, if its path is not due to be timed. */
#define SPANBPF_GATE_COUNTS_ UINT64_MAX

/* The part of a node that inline counting uses. Another layout needs another gate value. */
struct spanbpf_counter {
	uint64_t before[4];
	uint64_t name_hash;
	struct spanbpf_counter *last_child, *successor;
	uint64_t between[54];
	uint64_t untimed; /* twice the calls, plus 1 while one is open */
	uint64_t untimed_limit;
};

#define SPANBPF_EXPORT_ __attribute__((__visibility__("default")))

/* The calling thread's first free frame. */
extern SPANBPF_EXPORT_ __thread struct spanbpf_frame *spanbpf_top
	__attribute__((__tls_model__("initial-exec")));

SPANBPF_EXPORT_ void spanbpf_enter(struct spanbpf_site *site, uintptr_t mark)
	__attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_enter_dynamic(const char *name, uintptr_t mark)
	__attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_leave(uintptr_t mark) __attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_enter_label(const char *key, const char *value, uintptr_t mark)
	__attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_id(uint64_t id) __attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_record(struct spanbpf_site *site, uint64_t start)
	__attribute__((__nothrow__));
SPANBPF_EXPORT_ uint64_t spanbpf_now(void) __attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_resume(struct spanbpf_fiber *fiber, uintptr_t bytes)
	__attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_suspend(struct spanbpf_fiber *fiber, uintptr_t bytes)
	__attribute__((__nothrow__));

#ifdef __cplusplus
}
#endif

/* Frames pass from an exited thread to a new one in a way that ThreadSanitizer cannot see. */
#if defined(__SANITIZE_THREAD__)
#define SPANBPF_INLINE_PATH_ 0
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SPANBPF_INLINE_PATH_ 0
#endif
#endif
#ifndef SPANBPF_INLINE_PATH_
#define SPANBPF_INLINE_PATH_ 1
#endif

/* Counting inline adds to each site's code. Without it, the runtime counts, a little slower. */
#if SPANBPF_INLINE_PATH_ && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && \
	!defined(SPANBPF_COMPACT)
#define SPANBPF_INLINE_COUNT_ 1
#else
#define SPANBPF_INLINE_COUNT_ 0
#endif

/* Not `static`: a C `inline` function may not call a static one. */
#ifdef __cplusplus
#define SPANBPF_INLINE_ inline __attribute__((__always_inline__, __no_instrument_function__))
#define SPANBPF_ADDRESS_(object) reinterpret_cast<uintptr_t>(&(object))
#define SPANBPF_NUMBER_(number) static_cast<uint64_t>(number)
#define SPANBPF_COUNTER_(frame) (static_cast<spanbpf_counter *>((frame).node))
#define SPANBPF_NULL_ nullptr
#else
#define SPANBPF_INLINE_   \
	extern __inline__ \
		__attribute__((__gnu_inline__, __always_inline__, __no_instrument_function__))
#define SPANBPF_ADDRESS_(object) ((uintptr_t)(&(object)))
#define SPANBPF_NUMBER_(number) ((uint64_t)(number))
#define SPANBPF_COUNTER_(frame) ((struct spanbpf_counter *)(frame).node)
#define SPANBPF_NULL_ ((void *)0)
#endif

/*
 * A fiber can go on in another thread. x86-64 code reaches a thread-local through a segment, which
 * is always the running thread's; aarch64 code would keep the first thread's address in a register.
 */
#ifdef __aarch64__
SPANBPF_INLINE_ struct spanbpf_frame **spanbpf_own_top_(void)
{
	struct spanbpf_frame **top;
	uintptr_t offset;

	__asm__("adrp %0, :gottprel:spanbpf_top\n\tldr %0, [%0, #:gottprel_lo12:spanbpf_top]"
		: "=r"(offset));
	__asm__ __volatile__("mrs %0, tpidr_el0\n\tadd %0, %0, %1" : "=&r"(top) : "r"(offset));
	return top;
}
#define SPANBPF_TOP_ (*spanbpf_own_top_())
#else
#define SPANBPF_TOP_ spanbpf_top
#endif

/* Keeps stores to these in order, for signal handlers, and lets their values stay in registers. */
#define SPANBPF_FENCE_(frame, node) \
	__asm__ __volatile__("" : : "m"(spanbpf_top), "m"(*(frame)), "m"((node)->untimed))

SPANBPF_INLINE_ void spanbpf_fill_(struct spanbpf_frame *frame, struct spanbpf_site *site,
				   uintptr_t mark)
{
#ifdef __SSE2__
	/* One store, not two: an idle span is bound by its stores. */
	typedef uintptr_t pair __attribute__((__vector_size__(16)));
	pair both = { SPANBPF_ADDRESS_(*site), mark };

	__builtin_memcpy(frame, &both, sizeof(both));
#else
	frame->site = site;
	frame->mark = mark;
#endif
}

/* A scope that longjmp left lies below the stack pointer, or its mark is being used again. */
SPANBPF_INLINE_ int spanbpf_may_be_dead_(const struct spanbpf_frame *frame, uintptr_t mark)
{
	uintptr_t stack_pointer;

#ifdef __x86_64__
	__asm__ __volatile__("{mov %%rsp, %0|mov %0, rsp}" : "=r"(stack_pointer));
#else
	__asm__ __volatile__("mov %0, sp" : "=r"(stack_pointer));
#endif
	return __builtin_expect(frame->mark < stack_pointer, 0) ||
	       __builtin_expect(frame->mark == mark, 0);
}

/*
 * Opens a call that is counted but not timed. A signal handler that runs before the push uses this
 * frame itself. One that runs after it must not find a stale mark, and sees from the missing node
 * that it has interrupted an enter.
 */
SPANBPF_INLINE_ void spanbpf_open_untimed_(struct spanbpf_frame *frame,
					   struct spanbpf_counter *node, struct spanbpf_site *site,
					   uintptr_t mark)
{
	frame->mark = mark;
	SPANBPF_FENCE_(frame, node);
	SPANBPF_TOP_ = frame + 1;
	SPANBPF_FENCE_(frame, node);
	spanbpf_fill_(frame, site, mark);
	node->untimed++;
	SPANBPF_FENCE_(frame, node);
	frame->node = node;
	SPANBPF_FENCE_(frame, node);
}

/* Closes the top frame's call if it is untimed. Otherwise does nothing, and returns false. */
SPANBPF_INLINE_ int spanbpf_close_untimed_(struct spanbpf_frame *frame)
{
	struct spanbpf_counter *node = SPANBPF_COUNTER_(*frame);

	if (__builtin_expect(!node || !(node->untimed & 1), 0))
		return 0;
	frame->node = SPANBPF_NULL_;
	SPANBPF_FENCE_(frame, node);
	node->untimed++;
	SPANBPF_FENCE_(frame, node);
	SPANBPF_TOP_ = frame;
	return 1;
}

/* Tries the child that came next last time. Returns false if the runtime is needed. */
SPANBPF_INLINE_ int spanbpf_count_(struct spanbpf_frame *frame, struct spanbpf_site *site,
				   uintptr_t mark)
{
	struct spanbpf_counter *parent = SPANBPF_COUNTER_(frame[-1]), *node;

	if (__builtin_expect(!parent, 0) || spanbpf_may_be_dead_(frame - 1, mark))
		return 0;
	node = parent->last_child->successor;
	/* Relaxed: any thread may be storing the site's one hash. */
	if (__builtin_expect(node->name_hash != __atomic_load_n(&site->name_hash, __ATOMIC_RELAXED),
			     0) ||
	    __builtin_expect(node->untimed >= node->untimed_limit, 0))
		return 0;
	parent->last_child = node;
	spanbpf_open_untimed_(frame, node, site, mark);
	return 1;
}

/* Returns the frame that was free. */
SPANBPF_INLINE_ struct spanbpf_frame *spanbpf_push_(struct spanbpf_site *site, uintptr_t mark)
{
	struct spanbpf_frame *frame = SPANBPF_TOP_;

	if (!SPANBPF_INLINE_PATH_ || __builtin_expect(*frame->gate != 0, 0)) {
		if (!SPANBPF_INLINE_COUNT_ || *frame->gate != SPANBPF_GATE_COUNTS_ ||
		    !spanbpf_count_(frame, site, mark))
			spanbpf_enter(site, mark);
	} else {
		spanbpf_fill_(frame, site, mark);
		SPANBPF_TOP_ = frame + 1;
		/* The loader reads these from outside, so the compiler must not drop them. */
		__asm__ __volatile__("" : : "m"(spanbpf_top), "m"(*frame));
	}
	return frame;
}

SPANBPF_INLINE_ struct spanbpf_frame *spanbpf_push_dynamic_(struct spanbpf_site *site,
							    const char *name, uintptr_t mark)
{
	struct spanbpf_frame *frame = SPANBPF_TOP_;

	/* Only `spanbpf list` reads this site; the reference keeps it in the file. */
	__asm__ __volatile__("" : : "r"(site));
	spanbpf_enter_dynamic(name, mark);
	return frame;
}

SPANBPF_INLINE_ struct spanbpf_frame *spanbpf_push_label_(const char *key, const char *value,
							  uintptr_t mark)
{
	struct spanbpf_frame *frame = SPANBPF_TOP_;

	spanbpf_enter_label(key, value, mark);
	return frame;
}

SPANBPF_INLINE_ int spanbpf_may_be_watched_(void)
{
	return !SPANBPF_INLINE_PATH_ || __builtin_expect(*SPANBPF_TOP_->gate != 0, 0);
}

SPANBPF_INLINE_ void spanbpf_id_(uint64_t id)
{
	if (spanbpf_may_be_watched_())
		spanbpf_id(id);
}

SPANBPF_INLINE_ void spanbpf_record_(struct spanbpf_site *site, uint64_t start)
{
	if (spanbpf_may_be_watched_())
		spanbpf_record(site, start);
}

/* Returns 0 while idle. A record takes a start of 0 to mean the moment of the attach. */
SPANBPF_INLINE_ uint64_t spanbpf_now_(void)
{
	return spanbpf_may_be_watched_() ? spanbpf_now() : 0;
}

/*
 * The guard's address is never taken, so that it stays in registers. That is why the mark is
 * separate.
 */
struct spanbpf_guard {
	struct spanbpf_frame *frame;
	uintptr_t mark; /* 0 once the span has ended */
};

SPANBPF_INLINE_ void spanbpf_pop_(struct spanbpf_guard *guard)
{
	if (!guard->mark)
		return;
	if (SPANBPF_INLINE_PATH_ && __builtin_expect(SPANBPF_TOP_ == guard->frame + 1, 1) &&
	    __builtin_expect(*guard->frame->gate == 0, 1))
		SPANBPF_TOP_ = guard->frame;
	else if (!SPANBPF_INLINE_COUNT_ || SPANBPF_TOP_ != guard->frame + 1 ||
		 *guard->frame->gate != SPANBPF_GATE_COUNTS_ ||
		 !spanbpf_close_untimed_(guard->frame))
		spanbpf_leave(guard->mark);
	guard->mark = 0;
}

#define SPANBPF_JOIN_(prefix, id) prefix##id

#ifdef __cplusplus

class spanbpf_scope
{
public:
	SPANBPF_INLINE_ spanbpf_scope(spanbpf_frame *frame, uintptr_t mark) : guard_{ frame, mark }
	{
	}
	SPANBPF_INLINE_ ~spanbpf_scope()
	{
		leave();
	}
	spanbpf_scope(const spanbpf_scope &) = delete;
	spanbpf_scope &operator=(const spanbpf_scope &) = delete;
	SPANBPF_INLINE_ void leave()
	{
		spanbpf_pop_(&guard_);
	}

private:
	spanbpf_guard guard_;
};

/* constexpr refuses a name that is not constant; C++ would otherwise keep the first one. */
#define SPANBPF_SITE_(id, text, kind)                                                             \
	constexpr const char *SPANBPF_JOIN_(spanbpf_name_, id) = text;                            \
	static spanbpf_site SPANBPF_JOIN_(spanbpf_site_, id) = {                                  \
		SPANBPF_SITE_MAGIC, 0, SPANBPF_JOIN_(spanbpf_name_, id), __FILE__, __LINE__, kind \
	};
#define SPANBPF_GUARD_(var, frame, mark) spanbpf_scope var(frame, mark)
#define SPANBPF_LEAVE(var) (var).leave()

#else

#ifdef __clang__
#define SPANBPF_QUIET_(declaration)                                              \
	_Pragma("clang diagnostic push")                                         \
		_Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"") \
			declaration _Pragma("clang diagnostic pop")
#else
#define SPANBPF_QUIET_(declaration) declaration
#endif

#define SPANBPF_SITE_VALUE_(text, kind)                               \
	{                                                             \
		SPANBPF_SITE_MAGIC, 0, text, __FILE__, __LINE__, kind \
	}
#define SPANBPF_SITE_(id, text, kind)                                                \
	SPANBPF_QUIET_(static struct spanbpf_site SPANBPF_JOIN_(spanbpf_site_, id) = \
			       SPANBPF_SITE_VALUE_(text, kind);)
#define SPANBPF_GUARD_(var, frame, mark) \
	struct spanbpf_guard var         \
		__attribute__((__cleanup__(spanbpf_pop_), __unused__)) = { frame, mark }
#define SPANBPF_LEAVE(var) spanbpf_pop_(&(var))

#endif

#define SPANBPF_MARK_(id) SPANBPF_ADDRESS_(SPANBPF_JOIN_(spanbpf_mark_, id))
#define SPANBPF_ENTER_(id, var, text, kind)                                                      \
	SPANBPF_SITE_(id, text, kind)                                                            \
	char SPANBPF_JOIN_(spanbpf_mark_, id);                                                   \
	SPANBPF_GUARD_(var, spanbpf_push_(&SPANBPF_JOIN_(spanbpf_site_, id), SPANBPF_MARK_(id)), \
		       SPANBPF_MARK_(id))
#define SPANBPF_SPAN_(id, text, kind) \
	SPANBPF_ENTER_(id, SPANBPF_JOIN_(spanbpf_guard_, id), text, kind)
#define SPANBPF_DYNAMIC_(id, str)                                                                 \
	SPANBPF_SITE_(id, "[dynamic]", SPANBPF_KIND_SPAN_)                                        \
	char SPANBPF_JOIN_(spanbpf_mark_, id);                                                    \
	SPANBPF_GUARD_(                                                                           \
		SPANBPF_JOIN_(spanbpf_guard_, id),                                                \
		spanbpf_push_dynamic_(&SPANBPF_JOIN_(spanbpf_site_, id), str, SPANBPF_MARK_(id)), \
		SPANBPF_MARK_(id))
#define SPANBPF_LABEL_(id, key, str)                      \
	char SPANBPF_JOIN_(spanbpf_mark_, id);            \
	SPANBPF_GUARD_(SPANBPF_JOIN_(spanbpf_guard_, id), \
		       spanbpf_push_label_(key, str, SPANBPF_MARK_(id)), SPANBPF_MARK_(id))
#define SPANBPF_RECORD_(id, text, start)                                   \
	do {                                                               \
		SPANBPF_SITE_(id, text, SPANBPF_KIND_RECORD_)              \
		spanbpf_record_(&SPANBPF_JOIN_(spanbpf_site_, id), start); \
	} while (0)

#define SPANBPF_SPAN(name) SPANBPF_SPAN_(__COUNTER__, name, SPANBPF_KIND_SPAN_)
#define SPANBPF_FUNC() SPANBPF_SPAN_(__COUNTER__, __func__, SPANBPF_KIND_SPAN_)
#define SPANBPF_ENTER(var, name) SPANBPF_ENTER_(__COUNTER__, var, name, SPANBPF_KIND_SPAN_)
#define SPANBPF_SPAN_DYNAMIC(str) SPANBPF_DYNAMIC_(__COUNTER__, str)
#define SPANBPF_LABEL(key, str) SPANBPF_LABEL_(__COUNTER__, key, str)
#define SPANBPF_ID(number) spanbpf_id_(SPANBPF_NUMBER_(number))
#define SPANBPF_WAIT(name) SPANBPF_SPAN_(__COUNTER__, name, SPANBPF_KIND_WAIT_)
#define SPANBPF_RECORD(name, start) SPANBPF_RECORD_(__COUNTER__, name, start)
#define SPANBPF_NOW() spanbpf_now_()
#define SPANBPF_RESUME(fiber) spanbpf_resume(fiber, sizeof(struct spanbpf_fiber))
#define SPANBPF_SUSPEND(fiber) spanbpf_suspend(fiber, sizeof(struct spanbpf_fiber))

#endif /* SPANBPF_DISABLE */
#endif /* SPANBPF_H */
