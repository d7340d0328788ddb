/* Reading an ELF file's headers, and checking all that the loader will rely on. It maps nothing. */
#pragma once

#include <elf.h>

#include "base/compiler.h"

struct file;
struct task;

enum { ELF_HEAD_SIZE = 1024, ELF_SEGMENTS_MAX = 65536 / sizeof(Elf64_Phdr) };

/* The start of a program file, padded with zeroes. */
struct file_head {
	uint8_t bytes[ELF_HEAD_SIZE];
	size_t size;
};

/* Addresses are the file's own, before it is moved. Each loadable segment fits below GUEST_ADDRESS_END. */
struct elf_file {
	struct file *file; /* borrowed */
	bool movable;
	uint64_t entry;
	Elf64_Phdr *segments;
	size_t segment_count;
	uint64_t segments_address; /* AT_PHDR */
	uint64_t start, end;       /* the pages that its segments span */
	uint64_t alignment;
	bool executable_stack;
	char *interpreter; /* or NULL */
};

/* Both can wait. A file that is no x86-64 program, or a broken one, gives -ENOEXEC. */
must_check int file_head_read(struct task *task, struct file *file, struct file_head *head);
must_check int elf_file_read(struct task *task, struct file *file, const struct file_head *head,
                             struct elf_file *elf);

void elf_file_release(struct elf_file *elf);
#define auto_elf_file __attribute__((cleanup(elf_file_release)))
