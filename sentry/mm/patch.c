#include "sentry/mm/patch.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "sentry/abi/syscall_numbers.h"
#include "sentry/mm/change.h"
#include "sentry/mm/force.h"
#include "sentry/mm/patch_table.h"
#include "sentry/task/pids.h"
#include "sentry/task/task.h"

enum {
	TRAPS_BEFORE_PATCHING = 32, /* together they cost about as much as one patch */
	ARENA_SIZE = 4 << 20,       /* mostly untouched; any run this long has a place for any shape */
	STRAY_JUMPS_MAX = 64,
	OPERAND_SIZE_PREFIX = 0x66,
	OPCODE_INVALID = 0xd6,
};

int patch_inherit(struct mm *child, const struct mm *parent)
{
	if (!parent->patches)
		return 0;
	child->patches = alloc_copy(parent->patches, sizeof(*parent->patches));
	if (!child->patches)
		return -ENOMEM;
	child->patches->disabled = false;
	return 0;
}

static struct patches *patches_of(struct mm *mm)
{
	if (!mm->patches)
		mm->patches = alloc_new(struct patches);
	return mm->patches;
}

/* A site that finds no counter of its own takes the coldest of those that it may use. */
static bool is_hot(struct patches *patches, uint64_t address)
{
	struct counter *set = patches->counters[hash_number(address, 0) % COUNTER_SETS];
	struct counter *coldest = set;
	for (struct counter *counter = set; counter < set + COUNTER_WAYS; counter++) {
		if (counter->site == (uint32_t)address) {
			if (!counter->traps || ++counter->traps < TRAPS_BEFORE_PATCHING)
				return false;
			counter->traps = 0;
			return true;
		}
		if (counter->traps < coldest->traps)
			coldest = counter;
	}
	*coldest = (struct counter){(uint32_t)address, 1};
	return false;
}

/* Code that the guest or another process could be rewriting is left alone. */
static bool is_settled_code(const struct region *region)
{
	return region && region->file && !(region->flags & REGION_SHARED) &&
	       region->protection == (PROT_READ | PROT_EXEC);
}

static struct site *site_around(struct patches *patches, uint64_t address)
{
	for (size_t i = 0; patches && i < patches->site_count; i++)
		if (address - patches->sites[i].address < JUMP_SIZE)
			return &patches->sites[i];
	return NULL;
}

static struct site *site_of_trampoline(struct patches *patches, uint64_t address)
{
	for (size_t i = 0; i < patches->site_count; i++)
		if (patches->sites[i].trampoline && address - patches->sites[i].trampoline < TRAMPOLINE_SIZE)
			return &patches->sites[i];
	return NULL;
}

static uint64_t find_place_in(struct mm *mm, uint64_t arena, const struct site *site)
{
	uint64_t place = arena;
	while ((place = trampoline_next_place(site->address, site->shape, place, arena + ARENA_SIZE)) &&
	       site_of_trampoline(mm->patches, place))
		place += TRAMPOLINE_SIZE;
	const struct region *region = mm_region_at(mm, place);
	return region && (region->flags & REGION_TRAMPOLINES) ? place : 0;
}

static uint64_t find_place(struct task *task, const struct site *site)
{
	struct patches *patches = task->mm->patches;
	for (size_t i = 0; i < patches->arena_count; i++) {
		uint64_t place = find_place_in(task->mm, patches->arenas[i], site);
		if (place)
			return place;
	}
	struct mapping arena = {
		.length = ARENA_SIZE,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_NORESERVE |
	                 MAP_STACK, /* the last: no huge pages */
		.role = REGION_TRAMPOLINES,
	};
	for (size_t n = 0; patches->arena_count < ARENAS_MAX &&
	                   (arena.address.raw = trampoline_arena_candidate(site->address, n));
	     n++) {
		if (map_locked(task, &arena) < 0)
			continue;
		patches->arenas[patches->arena_count++] = arena.address.raw;
		return find_place_in(task->mm, arena.address.raw, site);
	}
	return 0;
}

static bool write_byte(struct mm *mm, uint64_t address, uint8_t byte)
{
	return space_write(mm->space, uaddr_at(address), &byte, 1) == 1;
}

/*
 * Other threads may be running the site. So each instruction that starts in it is first made to fault, by one
 * byte, front to back; a thread that faults waits for mm->lock. Then the new bytes go in, back to front.
 */
static void rewrite_site(struct mm *mm, const struct site *site, const uint8_t bytes[JUMP_SIZE])
{
	if (mm->ref.count == 1) {
		space_write(mm->space, uaddr_at(site->address), bytes, JUMP_SIZE);
		return;
	}
	for (unsigned i = 0; i < JUMP_SIZE; i++)
		if ((i == 0 || (site->shape.starts >> i & 1)) &&
		    !write_byte(mm, site->address + i, OPCODE_INVALID))
			return;
	for (unsigned i = JUMP_SIZE; i-- > 0;)
		write_byte(mm, site->address + i, bytes[i]);
}

static void patch_site(struct task *task, uint64_t address)
{
	struct mm *mm = task->mm;
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	struct patches *patches = mm->patches;
	const struct region *region = mm_region_at(mm, address);
	if (patches->disabled || patches->site_count == SITES_MAX || !is_settled_code(region) ||
	    address % PAGE_BYTES > PAGE_BYTES - JUMP_SIZE || site_around(patches, address))
		return;

	/* With this prefix before it, a jump would mean something else. */
	uint8_t view[1 + SITE_VIEW_SIZE];
	size_t size = space_read(mm->space, uaddr_at(address - 1), view,
	                         MIN(sizeof(view), region->end - address + 1));
	struct site site = {.address = address, .traps_allowed = STRAY_JUMPS_MAX + (int32_t)mm->ref.count};
	if (!size || view[0] == OPERAND_SIZE_PREFIX || !site_shape_read(view + 1, size - 1, &site.shape) ||
	    !(site.trampoline = find_place(task, &site)))
		return;
	memcpy(site.original, view + 1, JUMP_SIZE);

	uint8_t code[TRAMPOLINE_SIZE];
	uint8_t jump[JUMP_SIZE];
	const uint64_t pages[] = {site.trampoline, address};
	trampoline_write(code, site.trampoline, address, view + 1, site.shape, platform_fast_entry().raw);
	site_write_jump(jump, address, site.trampoline);
	if (force_access(mm, task->context, pages, 2, PROT_WRITE) == 0 &&
	    space_write(mm->space, uaddr_at(site.trampoline), code, sizeof(code)) == sizeof(code)) {
		patches->sites[patches->site_count++] = site;
		rewrite_site(mm, &site, jump);
	}
	ignore_result(force_access(mm, task->context, pages, 2, 0)); /* fails only for a lost context */
}

void patch_note_trap(struct task *task)
{
	struct patches *patches = task->container->patch_calls ? patches_of(task->mm) : NULL;
	uint64_t address = context_ip(task->context) - SYSCALL_INSTRUCTION_SIZE;
	if (!patches || mutex_is_held(&task->mm->lock))
		return;
	/* Unwinders know a signal frame by the bytes of its rt_sigreturn. */
	if (is_hot(patches, address) && context_regs(task->context)->orig_rax != NR_rt_sigreturn)
		patch_site(task, address);
}

static void undo_site(struct mm *mm, struct context *context, struct site *site)
{
	if (site->undone || force_access(mm, context, &site->address, 1, PROT_READ | PROT_WRITE) < 0)
		return;
	rewrite_site(mm, site, site->original);
	site->undone = true;
	ignore_result(force_access(mm, context, &site->address, 1, 0)); /* fails only for a lost context */
}

void patch_undo(struct mm *mm, struct context *context, uint64_t start, uint64_t end)
{
	for (size_t i = 0; mm->patches && i < mm->patches->site_count; i++) {
		struct site *site = &mm->patches->sites[i];
		if (site->address && site->address >= start && site->address < end)
			undo_site(mm, context, site);
	}
}

static bool has_trampoline_in(const struct site *site, uint64_t start, uint64_t end)
{
	return site->trampoline && site->trampoline < end && site->trampoline + TRAMPOLINE_SIZE > start;
}

static bool has_arena_in(const struct patches *patches, uint64_t start, uint64_t end)
{
	for (size_t i = 0; patches && i < patches->arena_count; i++)
		if (patches->arenas[i] < end && patches->arenas[i] + ARENA_SIZE > start)
			return true;
	return false;
}

void patch_vacate(struct task *task, uint64_t start, uint64_t end)
{
	struct mm *mm = task->mm;
	if (!has_arena_in(mm->patches, start, end))
		return;
	struct site *sites = mm->patches->sites;
	for (struct site *site = sites; site < sites + mm->patches->site_count; site++)
		if (site->address && has_trampoline_in(site, start, end))
			undo_site(mm, task->context, site);
	/* Those that are in a syscall would return to a trampoline. */
	for (struct task *other = pids_next_task(task->container, 0); other;
	     other = pids_next_task(task->container, other->tid))
		if (other->mm == mm && other->context && !other->in_guest)
			patch_hide_trampoline(other);
	for (struct site *site = sites; site < sites + mm->patches->site_count; site++)
		if (site->undone && has_trampoline_in(site, start, end))
			site->trampoline = 0;
}

void patch_forget(struct mm *mm, uint64_t start, uint64_t end)
{
	for (size_t i = 0; mm->patches && i < mm->patches->site_count; i++) {
		struct site *site = &mm->patches->sites[i];
		if (site->address >= start && site->address < end)
			site->address = 0;
	}
}

void patch_disable(struct mm *mm, struct context *context)
{
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	if (!patches_of(mm) || mm->patches->disabled)
		return;
	mm->patches->disabled = true;
	patch_undo(mm, context, 0, GUEST_ADDRESS_END);
}

static bool has_original_code(struct mm *mm, const struct site *site)
{
	uint8_t now[JUMP_SIZE];
	return space_read(mm->space, uaddr_at(site->address), now, sizeof(now)) == sizeof(now) &&
	       !memcmp(now, site->original, sizeof(now));
}

/* The site in which one of the original instructions started at this address, or NULL. */
static struct site *site_with_instruction_at(struct patches *patches, uint64_t address)
{
	struct site *site = site_around(patches, address);
	if (!site || !site->address)
		return NULL;
	uint64_t offset = address - site->address;
	return !offset || (site->shape.starts >> offset & 1) ? site : NULL;
}

static void enter_trampoline(struct regs *regs, struct site *site)
{
	uint64_t offset = regs->rip - site->address;
	/* A guest that steps would trap before the fast entry, be shown the site, and come back here. */
	bool takes_fast_entry = !offset && !(regs->rflags & REGS_TRAP_FLAG);
	regs->rip = site->trampoline +
	            (takes_fast_entry ? 0 : TRAMPOLINE_RESUME + offset - SYSCALL_INSTRUCTION_SIZE);
	if (site->traps_allowed > 0)
		site->traps_allowed--;
}

bool patch_handle_trap(struct task *task)
{
	struct mm *mm = task->mm;
	struct regs *regs = context_regs(task->context);
	auto_unlock struct mutex *held = mutex_lock(&mm->lock);
	struct site *site = site_with_instruction_at(mm->patches, regs->rip);
	if (!site)
		return false;
	if (site->undone)
		return has_original_code(mm, site);
	/* A site that other code keeps jumping into is better off slow. */
	if (!site->traps_allowed)
		undo_site(mm, task->context, site);
	enter_trampoline(regs, site);
	return true;
}

void patch_rejoin_trampoline(struct task *task)
{
	struct regs *regs = context_regs(task->context);
	struct site *site = site_with_instruction_at(task->mm->patches, regs->rip);
	if (site && !site->undone)
		enter_trampoline(regs, site);
}

void patch_hide_trampoline(struct task *task)
{
	struct patches *patches = task->mm->patches;
	struct site *site = patches ? site_of_trampoline(patches, context_ip(task->context)) : NULL;
	if (!site || !site->address)
		return;
	struct regs *regs = context_regs(task->context);
	uint64_t offset = regs->rip - site->trampoline;
	uint64_t shown = site->address;
	if (offset >= TRAMPOLINE_RESUME)
		shown += SYSCALL_INSTRUCTION_SIZE + MIN(offset - TRAMPOLINE_RESUME, site->shape.moved);
	if (regs->rcx == regs->rip)
		regs->rcx = shown;
	regs->rip = shown;
	if (site->traps_allowed < INT32_MAX)
		site->traps_allowed++;
}
