/*
 * A guest address space: the map of its regions, over a platform space that holds the memory itself.
 * The map is bookkeeping and never a security fact, because only the guest knows whether an order worked.
 */
#pragma once

#include "platform/platform.h"

struct container;
struct file;
struct inode;
struct task;

enum { MM_REGIONS_MAX = 65000, MM_AUXV_WORDS = 52 };

struct region {
	struct tree_node node;
	uint64_t start, end;
	int protection;
	bool was_writable; /* some of it, at some time, so it may have pages of its own */
	/* Snapshots hold these numbers. */
	enum region_flags {
		REGION_SHARED = 1 << 0,
		REGION_MAY_WRITE = 1 << 1,
		REGION_MAY_EXECUTE = 1 << 2,
		REGION_STACK = 1 << 3,
		REGION_HEAP = 1 << 4,
		REGION_GROWS_DOWN = 1 << 5,
		REGION_DONT_FORK = 1 << 6,
		REGION_WIPE_ON_FORK = 1 << 7,
		REGION_LOCKED = 1 << 8,
		REGION_TRAMPOLINES = 1 << 9,
		REGION_LOCK_ON_FAULT = 1 << 10,
		REGION_SEALED = 1 << 11,
		REGION_HUGE_PAGES = 1 << 12,
		REGION_NO_HUGE_PAGES = 1 << 13,
	} flags;
	struct file *file;        /* what the guest mapped, or NULL for anonymous memory */
	struct host_file *memory; /* holds anonymous memory that is shared */
	uint64_t offset;          /* in either of those */
	uint64_t gap;             /* unmapped bytes just below this region */
	uint64_t largest_gap;     /* in its subtree */
};

/* Where the loader put things, as /proc shows them. */
struct mm_layout {
	uint64_t code_start, code_end, data_start, data_end;
	uint64_t heap_start, heap_end;
	uint64_t stack_start;
	uint64_t args_start, args_end, environment_start, environment_end;
	uint64_t auxv[MM_AUXV_WORDS];
};

/* What is needed to take back a change that was promised; see promise.h. */
struct promise {
	enum { PROMISE_NONE, PROMISE_MAPPED, PROMISE_HEAP_GROWN, PROMISE_UNMAPPED, PROMISE_PROTECTED } kind;
	uint64_t start, end;
	uint64_t old_heap_end;
	int old_protection;
};

struct mm {
	struct ref ref;
	uint64_t serial; /* never used twice */
	struct space *space;
	struct mutex
		lock; /* held across a change, which waits for its orders. Reading the map needs no lock */
	struct tree regions;
	uint64_t mapped_bytes;
	uint64_t peak_mapped_bytes;
	uint64_t data_bytes; /* private, writable and not a stack: what RLIMIT_DATA limits */
	uint64_t locked_bytes;
	uint64_t stack_bytes;                    /* of the main stack */
	uint64_t mapping_top;                    /* mappings without an address go below this */
	uint64_t populated_start, populated_end; /* by the last mm_populate */
	struct mm_layout layout;
	struct file *executable;
	struct patches *patches;
	struct promise promise; /* the last */
	struct list aio_contexts;
	uint64_t data_moves; /* those of the container that its mappings have followed */
	int dumpable;
	unsigned future_flags;   /* the region flags that mlockall gives each new mapping */
	int barriers_registered; /* membarrier's commands */

	/* See restored.h. */
	struct {
		struct tree runs;
		bool has_seams; /* one region may be several mappings in the host */
		unsigned small_holes;
	} restored;

	/* While it is being saved or loaded. */
	struct {
		struct context *context; /* a stopped one, for orders */
		bool is_in_use;          /* a loaded task has taken that */
	} snapshot;
};

/* A copy of the calling task's address space, with one context that is a copy of the task's. Can wait. */
must_check int mm_fork(struct task *parent, struct mm **mm, struct context **context);

struct mm *mm_get(struct mm *mm);

/* Takes NULL. Release the space's contexts before the last reference. Can wait, since it closes files. */
void mm_put(struct mm *mm);

DEFINE_CLEANUP(mm, struct mm, mm_put)
#define auto_mm __attribute__((cleanup(mm_cleanup)))

/* The region that holds `address`, and the first that ends above it. NULL if none; valid until a wait. */
struct region *mm_region_at(const struct mm *mm, uint64_t address);
struct region *mm_region_from(const struct mm *mm, uint64_t address);

struct mapping {
	struct uaddr address;
	uint64_t length;
	int protection;
	int flags; /* MAP_SHARED and so on */
	struct file *file;
	uint64_t offset;
	unsigned role;    /* REGION_STACK, REGION_HEAP or REGION_TRAMPOLINES, for the kernel's own mappings */
	bool is_last_act; /* of a syscall, so that it may be promised */
};

/* mmap and munmap for the calling task. The first returns the address. Both can wait. */
must_check long mm_map(struct task *task, const struct mapping *mapping);
must_check int mm_unmap(struct task *task, struct uaddr start, uint64_t length);

/*
 * The first says that a file's ops->map now gives another host file than its shared mappings have. Each task
 * then calls the second before it runs more guest code, which makes those mappings again and can wait.
 */
void mm_note_data_moved(struct container *container, struct inode *inode);
must_check int mm_follow_moved_data(struct task *task);

/* For the loader: an empty address space, and mappings at fixed addresses in it. Both can wait. */
must_check int mm_create(struct mm **mm, struct context **context);
must_check int mm_map_all(struct mm *mm, struct context *context, const struct mapping *mappings,
                          size_t count);

/*
 * Whether the calling task can run a new program in the address space that it has, and the emptying of it,
 * which replaces task->mm. That can wait, and leaves nothing to go back to if it fails.
 */
bool mm_can_be_emptied(const struct mm *mm);
must_check int mm_empty(struct task *task);

/* Names a word of memory. Two keys are equal when they name the same word, in whichever address spaces. */
struct memory_key {
	const void *object;
	uint64_t offset;
};

must_check int mm_key_of(const struct mm *mm, struct uaddr word, struct memory_key *key);

enum { STACK_RED_ZONE = 128 }; /* what a function may use below the stack pointer */

/* Extends the stack just above `address` down to it, within its limit. True if it is mapped. Can wait. */
bool mm_grow_stack(struct task *task, uint64_t address);

/* Before a syscall, whose copies cannot grow the stack: grows it over the caller's locals. Can wait. */
void mm_cover_locals(struct task *task);

/* Mends a fault that is the kernel's own business, such as a stack that may grow. True if so. Can wait. */
bool mm_handle_fault(struct task *task, const struct stop *stop);

/*
 * A debugger's access, which ignores the protection of private mappings. `context` is a stopped context of
 * `mm` that no other fiber is driving; without one, protection holds. Each returns the bytes copied before a
 * fault. They can wait.
 */
size_t mm_peek(struct mm *mm, struct context *context, struct uaddr from, void *to, size_t size);
size_t mm_poke(struct mm *mm, struct context *context, struct uaddr to, const void *from, size_t size);
