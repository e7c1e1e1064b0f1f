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
 * Other languages call two functions, both on the same thread:
 *
 *   token = spanbpf_begin("name");   opens a span; the text is copied
 *   spanbpf_end(token);              ends it
 *
 * With -DSPANBPF_DISABLE they compile to nothing and need no library.
 * With -DSPANBPF_COMPACT each is less code, and costs a little more under `--timing sampled`.
 * That is the interface. Everything else here is what the macros expand to.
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

/*
 * A site is a static variable, which C frowns on in an `inline` function because each file gets
 * its own. Other warnings frown on __COUNTER__, or on a cast that an argument does not need. All
 * are harmless here, and this is the only way to turn them off in the code that uses the macros.
 */
#if defined(__clang__)
#if __has_warning("-Wc2y-extensions") && __INCLUDE_LEVEL__
#pragma clang system_header
#endif
#elif __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#define SPANBPF_JOIN_(prefix, id) prefix##id

#ifdef SPANBPF_DISABLE

/* A span is a declaration when it is enabled, so it is one here too. */
#define SPANBPF_NOTHING_(id, size)                          \
	enum {                                              \
		SPANBPF_JOIN_(spanbpf_unused_, id) = (size) \
	}

#define SPANBPF_SPAN(name) SPANBPF_NOTHING_(__COUNTER__, sizeof(name))
#define SPANBPF_FUNC() SPANBPF_NOTHING_(__COUNTER__, 0)
#define SPANBPF_ENTER(var, name) SPANBPF_NOTHING_(__COUNTER__, sizeof(name))
#define SPANBPF_LEAVE(var) ((void)0)
#define SPANBPF_SPAN_DYNAMIC(str) SPANBPF_NOTHING_(__COUNTER__, sizeof(!!(str)))
#define SPANBPF_LABEL(key, str) SPANBPF_NOTHING_(__COUNTER__, sizeof(key) + sizeof(!!(str)))
#define SPANBPF_ID(number) ((void)sizeof(!(number)))
#define SPANBPF_WAIT(name) SPANBPF_NOTHING_(__COUNTER__, sizeof(name))
#define SPANBPF_RECORD(name, start) ((void)sizeof(name), (void)sizeof(!(start)))
#define SPANBPF_NOW() UINT64_C(0)
#define SPANBPF_RESUME(fiber) ((void)sizeof((fiber)->words))
#define SPANBPF_SUSPEND(fiber) ((void)sizeof((fiber)->words))
#define spanbpf_begin(name) ((void)sizeof(!(name)), UINT64_C(0))
#define spanbpf_end(token) ((void)sizeof(!(token)))

#else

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

/* The word this far after an open gate is the bell, which a loader without root may have to ring.
 */
#define SPANBPF_BELL_ 3

/* A span whose mark has this bit belongs to no C scope, and lasts until it is ended. */
#define SPANBPF_UNSCOPED_ (UINT64_C(1) << 62)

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

/*
 * spanbpf_top is the calling thread's first free frame. A shared library that named it directly
 * would need all of its own thread-locals at a fixed offset from the thread pointer, and dlopen
 * has little room for that. So such code keeps the offset itself, or 0 while it knows of none.
 */
#if defined(__PIC__) && !defined(__PIE__)
#define SPANBPF_TOP_BY_OFFSET_ 1
extern __attribute__((__visibility__("hidden"))) intptr_t spanbpf_top_offset_;
__attribute__((__weak__)) intptr_t spanbpf_top_offset_;
#else
#define SPANBPF_TOP_BY_OFFSET_ 0
extern SPANBPF_EXPORT_ __thread struct spanbpf_frame *spanbpf_top
	__attribute__((__tls_model__("initial-exec")));
#endif

/* A token is never 0, and is below 2^53, so that a double can hold it. */
SPANBPF_EXPORT_ uint64_t spanbpf_begin(const char *name) __attribute__((__nothrow__));
SPANBPF_EXPORT_ void spanbpf_end(uint64_t token) __attribute__((__nothrow__));

/* Returns the offset of spanbpf_top, or 0 if it is not the same in every thread. */
SPANBPF_EXPORT_ intptr_t spanbpf_find_top(void) __attribute__((__nothrow__));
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

/*
 * gcc stops with an error if it must inline into a function that has a target attribute of its own,
 * so it is left to choose. Each call to the runtime that opens a span is in a macro for that
 * reason: the runtime judges by its caller's stack pointer.
 */
#if defined(__clang__) || defined(SPANBPF_IN_RUNTIME_)
#define SPANBPF_FORCE_ __attribute__((__always_inline__, __no_instrument_function__))
#else
#define SPANBPF_FORCE_ __attribute__((__no_instrument_function__, __hot__, __noclone__))
#endif

#ifdef __cplusplus
#define SPANBPF_INLINE_ inline __attribute__((__visibility__("hidden"))) SPANBPF_FORCE_
#define SPANBPF_ADDRESS_(object) reinterpret_cast<uintptr_t>(&(object))
#define SPANBPF_NUMBER_(number) static_cast<uint64_t>(number)
#define SPANBPF_COUNTER_(node) (static_cast<spanbpf_counter *>(node))
#define SPANBPF_NULL_ nullptr
#define SPANBPF_AS_VOID_(expression) static_cast<void>(expression)
#else
#ifdef __clang__
/* Not `static`: a C `inline` function may not call a static one. */
#define SPANBPF_INLINE_ extern __inline__ __attribute__((__gnu_inline__)) SPANBPF_FORCE_
#else
#define SPANBPF_INLINE_ static __inline__ SPANBPF_FORCE_
#endif
#define SPANBPF_ADDRESS_(object) ((uintptr_t)(&(object)))
#define SPANBPF_NUMBER_(number) ((uint64_t)(number))
#define SPANBPF_COUNTER_(node) ((struct spanbpf_counter *)(node))
#define SPANBPF_NULL_ ((void *)0)
#define SPANBPF_AS_VOID_(expression) ((void)(expression))
#endif

/*
 * A fiber can go on in another thread. x86-64 code reaches a thread-local through a segment, which
 * is always the running thread's; aarch64 code would keep the first thread's address in a register.
 */
#if defined(__aarch64__)
SPANBPF_INLINE_ struct spanbpf_frame **spanbpf_own_top_(void)
{
	struct spanbpf_frame **top;
	intptr_t offset;

#if SPANBPF_TOP_BY_OFFSET_
	offset = spanbpf_top_offset_;
#else
	__asm__("adrp %0, :gottprel:spanbpf_top\n\tldr %0, [%0, #:gottprel_lo12:spanbpf_top]"
		: "=r"(offset));
#endif
	__asm__ __volatile__("mrs %0, tpidr_el0\n\tadd %0, %0, %1" : "=&r"(top) : "r"(offset));
	return top;
}
#define SPANBPF_TOP_ (*spanbpf_own_top_())
#define SPANBPF_SET_TOP_(frame) (SPANBPF_TOP_ = (frame))
/* gcc has __seg_fs only in GNU C, and its sanitizers take such a pointer for a plain one. */
#elif SPANBPF_TOP_BY_OFFSET_ && defined(__SEG_FS) &&                                 \
	(defined(__clang__) || !(defined(__cplusplus) || defined(__STRICT_ANSI__) || \
				 defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)))
#ifdef __cplusplus
#define SPANBPF_TOP_ (*reinterpret_cast<struct spanbpf_frame * __seg_fs *>(spanbpf_top_offset_))
#else
#define SPANBPF_TOP_ (*(struct spanbpf_frame * __seg_fs *)spanbpf_top_offset_)
#endif
#define SPANBPF_SET_TOP_(frame) (SPANBPF_TOP_ = (frame))
#elif SPANBPF_TOP_BY_OFFSET_
#define SPANBPF_TOP_BY_ASM_
SPANBPF_INLINE_ struct spanbpf_frame *spanbpf_load_top_(void)
{
	struct spanbpf_frame *top;

	__asm__ __volatile__("{mov %%fs:(%1), %0|mov %0, fs:[%1]}"
			     : "=r"(top)
			     : "r"(spanbpf_top_offset_));
	return top;
}
#define SPANBPF_TOP_ spanbpf_load_top_()
#define SPANBPF_SET_TOP_(frame)                                    \
	__asm__ __volatile__("{mov %0, %%fs:(%1)|mov fs:[%1], %0}" \
			     :                                     \
			     : "r"(frame), "r"(spanbpf_top_offset_))
#else
#define SPANBPF_TOP_ spanbpf_top
#define SPANBPF_SET_TOP_(frame) (spanbpf_top = (frame))
#endif

/* What an asm statement names to keep a store to spanbpf_top in its place. */
#if defined(SPANBPF_TOP_BY_ASM_)
#define SPANBPF_TOP_OPERAND_ "i"(0)
#elif SPANBPF_TOP_BY_OFFSET_
#define SPANBPF_TOP_OPERAND_ "m"(SPANBPF_TOP_)
#else
#define SPANBPF_TOP_OPERAND_ "m"(spanbpf_top)
#endif

/*
 * Keeps the accesses to these in order, for signal handlers. A handler may have changed `word`, so
 * it is read again. All else can stay in registers.
 */
#define SPANBPF_FENCE_(frame, word) \
	__asm__ __volatile__("" : "+m"(word) : SPANBPF_TOP_OPERAND_, "m"(*(frame)))

/*
 * With an offset of 0, x86-64 code takes the thread's control block for a frame. The gate of that
 * frame is the block's pointer to itself, so it is shut, and the runtime is called with no test of
 * the offset.
 */
#if SPANBPF_TOP_BY_OFFSET_ && !(defined(__x86_64__) && defined(__GLIBC__))
#define SPANBPF_TESTS_OFFSET_ 1
#else
#define SPANBPF_TESTS_OFFSET_ 0
#endif

/* Returns the first free frame, or NULL if only the runtime can reach it. */
SPANBPF_INLINE_ struct spanbpf_frame *spanbpf_free_frame_(void)
{
#if SPANBPF_TESTS_OFFSET_
	if (__builtin_expect(!spanbpf_top_offset_, 0))
		return SPANBPF_NULL_;
#endif
	return SPANBPF_INLINE_PATH_ ? SPANBPF_TOP_ : SPANBPF_NULL_;
}

#define SPANBPF_IS_UNREACHABLE_(frame) \
	(!SPANBPF_INLINE_PATH_ || (SPANBPF_TESTS_OFFSET_ && __builtin_expect(!(frame), 0)))

/* This comes before a call to the runtime, so that later spans need none. */
#if SPANBPF_TOP_BY_OFFSET_ && SPANBPF_INLINE_PATH_
#define SPANBPF_LEARN_OFFSET_()                                                                 \
	(__builtin_expect(!spanbpf_top_offset_, 0)                                              \
		 ? __atomic_store_n(&spanbpf_top_offset_, spanbpf_find_top(), __ATOMIC_RELAXED) \
		 : SPANBPF_AS_VOID_(0))
#else
#define SPANBPF_LEARN_OFFSET_() SPANBPF_AS_VOID_(0)
#endif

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
 * A signal handler's spans may change any node, unless the top frame has none. So an enter pushes
 * its frame, and a leave takes its frame's node away, before either looks at a node.
 */

/*
 * Takes the top frame's node away. Returns NULL if it had none, or if a handler has just changed
 * all of the thread's nodes.
 */
SPANBPF_INLINE_ void *spanbpf_claim_node_(struct spanbpf_frame *frame)
{
	void *parent = frame[-1].node, *node;

	SPANBPF_FENCE_(frame - 1, frame->node);
	node = frame->node;
	frame->node = SPANBPF_NULL_;
	SPANBPF_FENCE_(frame, frame[-1].node);
	return __builtin_expect(frame[-1].node == parent, 1) ? node : SPANBPF_NULL_;
}

/* Closes the top frame's call if it is untimed. Otherwise returns false. */
SPANBPF_INLINE_ int spanbpf_close_untimed_(struct spanbpf_frame *frame)
{
	struct spanbpf_counter *node = SPANBPF_COUNTER_(spanbpf_claim_node_(frame));

	if (__builtin_expect(!node, 0))
		return 0;
	SPANBPF_FENCE_(frame, node->untimed);
	if (__builtin_expect(!(node->untimed & 1), 0)) {
		frame->node = node;
		return 0;
	}
	node->untimed++;
	SPANBPF_FENCE_(frame, node->untimed);
	SPANBPF_SET_TOP_(frame);
	return 1;
}

/*
 * Tries the child that came next last time, in a frame that has been pushed. A signal handler that
 * ran before the push has used this frame itself, and left its own mark there.
 */
SPANBPF_INLINE_ int spanbpf_open_untimed_(struct spanbpf_frame *frame, struct spanbpf_site *site,
					  uintptr_t mark)
{
	struct spanbpf_counter *parent = SPANBPF_COUNTER_(frame[-1].node), *node;

	if (__builtin_expect(frame->mark != mark, 0) || __builtin_expect(!parent, 0) ||
	    spanbpf_may_be_dead_(frame - 1, mark))
		return 0;
	node = parent->last_child->successor;
	/* Relaxed: any thread may be storing the site's one hash. */
	if (__builtin_expect(node->name_hash != __atomic_load_n(&site->name_hash, __ATOMIC_RELAXED),
			     0) ||
	    __builtin_expect(node->untimed >= node->untimed_limit, 0))
		return 0;
	parent->last_child = node;
	node->untimed++;
	SPANBPF_FENCE_(frame, node->untimed);
	frame->node = node;
	SPANBPF_FENCE_(frame, node->untimed);
	return 1;
}

/* Opens a call that is counted but not timed. Returns false if the runtime is needed. */
SPANBPF_INLINE_ int spanbpf_count_(struct spanbpf_frame *frame, struct spanbpf_site *site,
				   uintptr_t mark)
{
	frame->mark = mark;
	SPANBPF_FENCE_(frame, frame->mark);
	frame->site = site;
	SPANBPF_FENCE_(frame, frame->mark);
	SPANBPF_SET_TOP_(frame + 1);
	__asm__ __volatile__("" : "+m"(frame->mark), "+m"(frame[-1].node) : SPANBPF_TOP_OPERAND_);
	if (spanbpf_open_untimed_(frame, site, mark))
		return 1;
	SPANBPF_SET_TOP_(frame);
	return 0;
}

SPANBPF_INLINE_ int spanbpf_counts_inline_(const struct spanbpf_frame *frame)
{
	return SPANBPF_INLINE_COUNT_ && !SPANBPF_IS_UNREACHABLE_(frame) &&
	       __builtin_expect(*frame->gate == SPANBPF_GATE_COUNTS_, 0);
}

/* Opens a span in the free frame of an idle thread. Returns false if the thread may be active. */
SPANBPF_INLINE_ int spanbpf_try_push_(struct spanbpf_frame *frame, struct spanbpf_site *site,
				      uintptr_t mark)
{
	if (SPANBPF_IS_UNREACHABLE_(frame) || __builtin_expect(*frame->gate != 0, 0) ||
	    __builtin_expect(frame->gate[SPANBPF_BELL_] != 0, 0))
		return 0;
	spanbpf_fill_(frame, site, mark);
	SPANBPF_SET_TOP_(frame + 1);
	/* The loader reads these from outside, so the compiler must not drop them. */
	__asm__ __volatile__("" : : SPANBPF_TOP_OPERAND_, "m"(*frame));
	return 1;
}

/*
 * gcc stops inlining when a large file has grown enough. With the idle code and the counting in
 * functions of their own, it is the counting that then takes a call.
 */
#define SPANBPF_PUSH_(frame, site, mark)                                                      \
	(spanbpf_try_push_(frame, site, mark) ||                                              \
			 (spanbpf_counts_inline_(frame) && spanbpf_count_(frame, site, mark)) \
		 ? SPANBPF_AS_VOID_(0)                                                        \
		 : (SPANBPF_LEARN_OFFSET_(), spanbpf_enter(site, mark)))

/* Only `spanbpf list` reads the site of a dynamic span. This reference keeps it in the file. */
SPANBPF_INLINE_ const char *spanbpf_keep_site_(struct spanbpf_site *site, const char *name)
{
	__asm__ __volatile__("" : : "r"(site));
	return name;
}

SPANBPF_INLINE_ int spanbpf_may_be_watched_(void)
{
	const struct spanbpf_frame *frame = spanbpf_free_frame_();

	if (!SPANBPF_IS_UNREACHABLE_(frame) &&
	    __builtin_expect(*frame->gate == 0 && frame->gate[SPANBPF_BELL_] == 0, 1))
		return 0;
	SPANBPF_LEARN_OFFSET_();
	return 1;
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

SPANBPF_INLINE_ void spanbpf_close_(struct spanbpf_frame *frame, uintptr_t mark)
{
	if (__builtin_expect(!mark, 0))
		return;
	if (__builtin_expect(!SPANBPF_IS_UNREACHABLE_(frame) && SPANBPF_TOP_ == frame + 1, 1)) {
		if (__builtin_expect(*frame->gate == 0, 1)) {
			SPANBPF_SET_TOP_(frame);
			return;
		}
		if (SPANBPF_INLINE_COUNT_ && *frame->gate == SPANBPF_GATE_COUNTS_ &&
		    spanbpf_close_untimed_(frame))
			return;
	}
	spanbpf_leave(mark);
}

/* This is so small that gcc inlines it even where an exception passes, and takes no address. */
SPANBPF_INLINE_ void spanbpf_pop_(const struct spanbpf_guard *guard)
{
	spanbpf_close_(guard->frame, guard->mark);
}

SPANBPF_INLINE_ void spanbpf_pop_early_(struct spanbpf_guard *guard)
{
	spanbpf_pop_(guard);
	guard->mark = 0;
}

#ifdef __cplusplus

class spanbpf_scope
{
public:
	SPANBPF_INLINE_ spanbpf_scope(spanbpf_frame *frame, uintptr_t mark) : guard_{ frame, mark }
	{
	}
	SPANBPF_INLINE_ ~spanbpf_scope()
	{
		spanbpf_close_(guard_.frame, guard_.mark);
	}
	spanbpf_scope(const spanbpf_scope &) = delete;
	spanbpf_scope &operator=(const spanbpf_scope &) = delete;
	SPANBPF_INLINE_ void leave()
	{
		spanbpf_pop_early_(&guard_);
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
#define SPANBPF_LEAVE(var) spanbpf_pop_early_(&(var))

#endif

#define SPANBPF_MARK_(id) SPANBPF_ADDRESS_(SPANBPF_JOIN_(spanbpf_mark_, id))
#define SPANBPF_FRAME_(id) SPANBPF_JOIN_(spanbpf_frame_, id)
#define SPANBPF_SITE_OF_(id) (&SPANBPF_JOIN_(spanbpf_site_, id))
/* Declarations alone, so that more may follow. `push` is an expression that opens the span. */
#define SPANBPF_SCOPE_(id, var, push)                                           \
	char SPANBPF_JOIN_(spanbpf_mark_, id);                                  \
	struct spanbpf_frame *const SPANBPF_FRAME_(id) = spanbpf_free_frame_(); \
	SPANBPF_GUARD_(var, (SPANBPF_AS_VOID_(push), SPANBPF_FRAME_(id)), SPANBPF_MARK_(id))
#define SPANBPF_ENTER_(id, var, text, kind) \
	SPANBPF_SITE_(id, text, kind)       \
	SPANBPF_SCOPE_(id, var,             \
		       SPANBPF_PUSH_(SPANBPF_FRAME_(id), SPANBPF_SITE_OF_(id), SPANBPF_MARK_(id)))
#define SPANBPF_SPAN_(id, text, kind) \
	SPANBPF_ENTER_(id, SPANBPF_JOIN_(spanbpf_guard_, id), text, kind)
#define SPANBPF_DYNAMIC_(id, str)                                                           \
	SPANBPF_SITE_(id, "[dynamic]", SPANBPF_KIND_SPAN_)                                  \
	SPANBPF_SCOPE_(id, SPANBPF_JOIN_(spanbpf_guard_, id),                               \
		       spanbpf_enter_dynamic(spanbpf_keep_site_(SPANBPF_SITE_OF_(id), str), \
					     SPANBPF_MARK_(id)))
#define SPANBPF_LABEL_(id, key, str)                          \
	SPANBPF_SCOPE_(id, SPANBPF_JOIN_(spanbpf_guard_, id), \
		       spanbpf_enter_label(key, str, SPANBPF_MARK_(id)))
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
