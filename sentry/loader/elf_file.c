#include "sentry/loader/elf_file.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "platform/platform.h"
#include "sentry/vfs/file.h"

#define ALIGNMENT_MAX (UINT64_C(1) << 30)

struct source {
	struct task *task;
	struct file *file;
	const struct file_head *head;
};

int file_head_read(struct task *task, struct file *file, struct file_head *head)
{
	*head = (struct file_head){0};
	long size = file_read_kernel(file, task, head->bytes, sizeof(head->bytes), 0);
	if (size < 0)
		return (int)size;
	head->size = (size_t)size;
	return 0;
}

static int read_exactly(const struct source *source, void *to, size_t size, uint64_t offset)
{
	if (size <= source->head->size && offset <= source->head->size - size) {
		memcpy(to, source->head->bytes + offset, size);
		return 0;
	}
	if (offset > INT64_MAX - size)
		return -ENOEXEC;
	long count = file_read_kernel(source->file, source->task, to, size, (int64_t)offset);
	return count < 0 ? (int)count : (size_t)count == size ? 0 : -ENOEXEC;
}

static bool is_our_kind(const Elf64_Ehdr *header)
{
	return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_machine == EM_X86_64 &&
	       (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
	       header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum >= 1 &&
	       header->e_phnum <= ELF_SEGMENTS_MAX;
}

static int note_loadable(struct elf_file *elf, const Elf64_Phdr *segment, uint64_t headers_offset)
{
	if (segment->p_filesz > segment->p_memsz || segment->p_memsz > GUEST_ADDRESS_END ||
	    segment->p_vaddr > GUEST_ADDRESS_END - segment->p_memsz || segment->p_offset > INT64_MAX / 2 ||
	    (segment->p_filesz && (segment->p_vaddr - segment->p_offset) % PAGE_BYTES))
		return -ENOEXEC;
	elf->start = MIN(elf->start, align_down(segment->p_vaddr, PAGE_BYTES));
	elf->end = MAX(elf->end, align_up(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
	if (!(segment->p_align & (segment->p_align - 1)) && segment->p_align <= ALIGNMENT_MAX)
		elf->alignment = MAX(elf->alignment, segment->p_align);
	if (headers_offset - segment->p_offset < segment->p_filesz)
		elf->segments_address = segment->p_vaddr + (headers_offset - segment->p_offset);
	return 0;
}

static int read_interpreter(const struct source *source, struct elf_file *elf, const Elf64_Phdr *segment)
{
	if (segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
		return -ENOEXEC;
	elf->interpreter = alloc_bytes(segment->p_filesz);
	if (!elf->interpreter)
		return -ENOMEM;
	int result = read_exactly(source, elf->interpreter, segment->p_filesz, segment->p_offset);
	return result == 0 && elf->interpreter[segment->p_filesz - 1] ? -ENOEXEC : result;
}

int elf_file_read(struct task *task, struct file *file, const struct file_head *head, struct elf_file *out)
{
	const struct source source = {task, file, head};
	Elf64_Ehdr header;
	memcpy(&header, head->bytes, sizeof(header));
	if (!is_our_kind(&header))
		return -ENOEXEC;
	auto_elf_file struct elf_file elf = {
		.file = file,
		.movable = header.e_type == ET_DYN,
		.entry = header.e_entry,
		.segments = alloc_array(Elf64_Phdr, header.e_phnum),
		.segment_count = header.e_phnum,
		.start = UINT64_MAX,
		.alignment = PAGE_BYTES,
	};
	if (!elf.segments)
		return -ENOMEM;
	int result =
		read_exactly(&source, elf.segments, elf.segment_count * sizeof(Elf64_Phdr), header.e_phoff);
	for (const Elf64_Phdr *segment = elf.segments;
	     result == 0 && segment < elf.segments + elf.segment_count; segment++) {
		if (segment->p_type == PT_LOAD)
			result = note_loadable(&elf, segment, header.e_phoff);
		else if (segment->p_type == PT_INTERP && !elf.interpreter)
			result = read_interpreter(&source, &elf, segment);
		else if (segment->p_type == PT_GNU_STACK)
			elf.executable_stack = segment->p_flags & PF_X;
	}
	if (result < 0 || elf.start >= elf.end)
		return result < 0 ? result : -ENOEXEC;
	*out = elf;
	elf = (struct elf_file){0};
	return 0;
}

void elf_file_release(struct elf_file *elf)
{
	alloc_free(take(elf->segments));
	alloc_free(take(elf->interpreter));
}
