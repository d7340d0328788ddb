#include "sentry/loader/layout.h"

#include <sys/mman.h>
#include <sys/personality.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "sentry/system/rlimits.h"
#include "sentry/task/task.h"

#define GIB (UINT64_C(1) << 30)
#define MOVABLE_PROGRAM_BASE UINT64_C(0x555555554000)
#define ROOM_FOR_STACK (64 * GIB)
#define FIRST_STACK_MAX (UINT64_C(8) << 20) /* a higher limit is reached by growing */
#define STACK_SLACK (UINT64_C(128) << 10)

struct addresses {
	uint64_t stack_top, mapping_top, program, heap_offset;
};

struct mapping_list {
	struct mapping *items;
	size_t count;
};

/* The stack and the mappings stay in the 512 GiB that hold the stub, to save each process a page table. */
static struct addresses choose_addresses(const struct task *task, bool secure)
{
	uint64_t random[4] = {0};
	if (secure || !(task->system.personality & ADDR_NO_RANDOMIZE))
		host_random(random, sizeof(random));
	return (struct addresses){
		.stack_top = GUEST_ADDRESS_END - PAGE_BYTES - align_down(random[0] % (16 * GIB), PAGE_BYTES),
		.mapping_top =
			GUEST_ADDRESS_END - ROOM_FOR_STACK - align_down(random[1] % (256 * GIB), PAGE_BYTES),
		.program = MOVABLE_PROGRAM_BASE + align_down(random[2] % (1024 * GIB), PAGE_BYTES),
		.heap_offset = align_down(random[3] % (32 << 20), PAGE_BYTES),
	};
}

static int protection_of(const Elf64_Phdr *segment)
{
	return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void add_segments(struct mapping_list *list, const struct elf_file *elf, uint64_t bias)
{
	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->segment_count;
	     segment++) {
		if (segment->p_type != PT_LOAD || !segment->p_memsz)
			continue;
		uint64_t address = bias + segment->p_vaddr;
		uint64_t start = align_down(address, PAGE_BYTES);
		uint64_t file_end =
			segment->p_filesz ? align_up(address + segment->p_filesz, PAGE_BYTES) : start;
		uint64_t end = align_up(address + segment->p_memsz, PAGE_BYTES);
		const int flags = MAP_PRIVATE | MAP_FIXED;
		if (file_end > start)
			list->items[list->count++] =
				(struct mapping){uaddr_at(start),
			                         file_end - start,
			                         protection_of(segment),
			                         flags,
			                         elf->file,
			                         .offset = align_down(segment->p_offset, PAGE_BYTES)};
		if (end > file_end)
			list->items[list->count++] = (struct mapping){
				uaddr_at(file_end), end - file_end,
				protection_of(segment) | PROT_READ | PROT_WRITE, .flags = flags};
	}
}

static bool is_mapped_over(const struct elf_file *elf, const Elf64_Phdr *segment, uint64_t address)
{
	for (const Elf64_Phdr *later = segment + 1; later < elf->segments + elf->segment_count; later++)
		if (later->p_type == PT_LOAD && later->p_filesz &&
		    align_down(later->p_vaddr, PAGE_BYTES) <= address &&
		    address < align_up(later->p_vaddr + later->p_filesz, PAGE_BYTES))
			return true;
	return false;
}

/* Where a segment's file part ends in mid-page, the rest of that page belongs to its zeroes. */
static int clear_tails(const struct image *image, const struct elf_file *elf, uint64_t bias)
{
	static const uint8_t zeroes[PAGE_BYTES];
	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + elf->segment_count;
	     segment++) {
		if (segment->p_type != PT_LOAD || !segment->p_filesz ||
		    segment->p_memsz == segment->p_filesz || !(segment->p_flags & PF_W) ||
		    is_mapped_over(elf, segment, segment->p_vaddr + segment->p_filesz))
			continue;
		uint64_t tail = bias + segment->p_vaddr + segment->p_filesz;
		size_t size = align_up(tail, PAGE_BYTES) - tail;
		if (context_write(image->context, uaddr_at(tail), zeroes, size) != size)
			return -ENOEXEC; /* the file is shorter than its headers say */
	}
	return 0;
}

static void note_extents(struct mm_layout *layout, const struct elf_file *program, uint64_t bias)
{
	layout->code_start = UINT64_MAX;
	for (const Elf64_Phdr *segment = program->segments;
	     segment < program->segments + program->segment_count; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		uint64_t start = bias + segment->p_vaddr;
		if (segment->p_flags & PF_X) {
			layout->code_start = MIN(layout->code_start, start);
			layout->code_end = MAX(layout->code_end, start + segment->p_filesz);
		}
		layout->data_start = MAX(layout->data_start, start);
		layout->data_end = MAX(layout->data_end, start + segment->p_filesz);
	}
}

/* One that is too large wraps to an address that the mapping refuses. */
static uint64_t bias_to_end_at(const struct elf_file *elf, uint64_t top)
{
	return elf->movable ? align_down(top - elf->end, elf->alignment) : 0;
}

static struct mapping stack_mapping(struct task *task, uint64_t top, bool executable, size_t contents_size)
{
	uint64_t limit = align_down(task_rlimit(task, RLIMIT_STACK), PAGE_BYTES);
	uint64_t needed = align_up(contents_size, PAGE_BYTES) + MIN(limit / 2, STACK_SLACK);
	uint64_t size = align_up(MAX(MIN(limit, FIRST_STACK_MAX), needed), PAGE_BYTES);
	return (struct mapping){
		.address = uaddr_at(top - size),
		.length = size,
		.protection = PROT_READ | PROT_WRITE | (executable ? PROT_EXEC : 0),
		.flags = MAP_PRIVATE | MAP_FIXED | MAP_GROWSDOWN | MAP_STACK | MAP_NORESERVE,
		.role = REGION_STACK,
	};
}

int layout_build(struct task *task, const struct image *image, const struct elf_file *program,
                 const struct elf_file *interpreter, struct stack_contents *contents)
{
	struct mm *mm = image->mm;
	struct addresses at = choose_addresses(task, image->secure);
	/* A movable program without an interpreter may be one, and need the usual place for another. */
	bool among_libraries = program->movable && !interpreter;
	uint64_t bias = bias_to_end_at(program, among_libraries ? at.mapping_top
	                                                        : at.program + program->end - program->start);
	uint64_t interpreter_bias = interpreter ? bias_to_end_at(interpreter, at.mapping_top) : 0;
	mm->mapping_top = at.mapping_top;
	mm->layout.heap_start = mm->layout.heap_end =
		(among_libraries ? at.program : bias + program->end) + at.heap_offset;
	note_extents(&mm->layout, program, bias);
	contents->segments_address = bias + program->segments_address;
	contents->segment_count = program->segment_count;
	contents->entry = bias + program->entry;
	contents->interpreter_base = interpreter_bias;
	context_regs(image->context)->rip =
		interpreter ? interpreter_bias + interpreter->entry : contents->entry;

	auto_free struct mapping *mappings =
		alloc_array(struct mapping, 1 + 2 * (program->segment_count +
	                                             (interpreter ? interpreter->segment_count : 0)));
	if (!mappings)
		return -ENOMEM;
	struct mapping_list list = {mappings, 0};
	add_segments(&list, program, bias);
	if (interpreter)
		add_segments(&list, interpreter, interpreter_bias);
	mappings[list.count++] =
		stack_mapping(task, at.stack_top, program->executable_stack, stack_size_of(contents));
	int result = mm_map_all(mm, image->context, mappings, list.count);
	if (result == 0)
		result = clear_tails(image, program, bias);
	if (result == 0 && interpreter)
		result = clear_tails(image, interpreter, interpreter_bias);
	return result < 0 ? result : stack_write(image, at.stack_top, contents);
}
