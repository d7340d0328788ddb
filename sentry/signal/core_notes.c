#include "sentry/signal/core_notes.h"

#include <elf.h>

#include "sentry/abi/core.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/patch.h"
#include "sentry/task/process.h"
#include "sentry/task/ptrace_registers.h"
#include "sentry/time/clock.h"
#include "sentry/vfs/fs_context.h"

enum { NOTE_ALIGNMENT = 4, FILE_NOTE_MAX = 4 << 20 };

static void put_note(struct buf *notes, uint32_t type, const void *content, size_t size)
{
	const char *owner = type == NT_X86_XSTATE ? "LINUX" : "CORE";
	Elf64_Nhdr header = {
		.n_namesz = (uint32_t)strlen(owner) + 1, .n_descsz = (uint32_t)size, .n_type = type};
	buf_put(notes, &header, sizeof(header));
	buf_put_string(notes, owner);
	buf_put_padding(notes, NOTE_ALIGNMENT);
	buf_put(notes, content, size);
	buf_put_padding(notes, NOTE_ALIGNMENT);
}

static struct core_ids ids_of(const struct process *process, int pid)
{
	return (struct core_ids){pid, process_parent_pid(process), process->group->id,
	                         process->group->session->id};
}

void core_notes_put_thread(struct buf *notes, struct task *task, int signal)
{
	_Alignas(FPU_ALIGNMENT) uint8_t fpu[FPU_STATE_MAX];
	bool has_fpu = !ptrace_read_vector_state(task->context, fpu);
	struct cpu_time time = task_cpu_time(task);
	const struct cpu_time *children = &task->process->children_usage.cpu;
	patch_hide_trampoline(task);
	struct core_thread_status status = {
		.signal = signal,
		.current_signal = (int16_t)signal,
		.pending = task->signals.pending.set,
		.blocked = task->signals.blocked,
		.ids = ids_of(task->process, task->tid),
		.user_time = timeval_from_ns(time.user_ns),
		.system_time = timeval_from_ns(time.system_ns),
		.children_user_time = timeval_from_ns(children->user_ns),
		.children_system_time = timeval_from_ns(children->system_ns),
		.regs = *context_regs(task->context),
		.has_fpu = has_fpu,
	};
	put_note(notes, NT_PRSTATUS, &status, sizeof(status));
	if (has_fpu) {
		put_note(notes, NT_FPREGSET, fpu, FPU_LEGACY_SIZE);
		put_note(notes, NT_X86_XSTATE, fpu, platform_fpu_size());
	}
}

static void put_process_status(struct buf *notes, struct task *task)
{
	struct core_process_status status = {
		.state_letter = 'R',
		.nice = (char)task->system.sched.nice,
		.uid = task->creds->uid.real,
		.gid = task->creds->gid.real,
		.ids = ids_of(task->process, task->process->pid),
	};
	memcpy(status.name, task->process->leader->name, sizeof(status.name));
	const struct mm_layout *layout = &task->mm->layout;
	size_t size =
		guest_read_some(task, uaddr_at(layout->args_start), status.arguments,
	                        MIN(layout->args_end - layout->args_start, sizeof(status.arguments) - 1));
	for (size_t i = 0; i < size; i++)
		status.arguments[i] = status.arguments[i] ? status.arguments[i] : ' ';
	put_note(notes, NT_PRPSINFO, &status, sizeof(status));
}

/* A count and the page size, then the range of each mapped file, then their names. */
static void put_mapped_files(struct buf *notes, const struct task *task)
{
	auto_buf struct buf table = buf_growing(FILE_NOTE_MAX);
	auto_buf struct buf names = buf_growing(FILE_NOTE_MAX);
	uint64_t count = 0;
	buf_put_u64(&table, count);
	buf_put_u64(&table, PAGE_BYTES);
	for (struct region *region = mm_region_from(task->mm, 0); region && !names.error;
	     region = mm_region_from(task->mm, region->end)) {
		if (!region->file)
			continue;
		buf_put_u64(&table, region->start);
		buf_put_u64(&table, region->end);
		buf_put_u64(&table, region->offset / PAGE_BYTES);
		path_describe(&region->file->path, &task->fs->root, &names);
		buf_put_u8(&names, 0);
		count++;
	}
	buf_put(&table, names.data, names.size);
	if (table.error || names.error)
		return;
	memcpy(table.data, &count, sizeof(count));
	put_note(notes, NT_FILE, table.data, table.size);
}

void core_notes_put_process(struct buf *notes, struct task *task, const struct signal_info *info)
{
	put_process_status(notes, task);
	struct padded_signal_info padded = {.info = *info};
	put_note(notes, NT_SIGINFO, &padded, sizeof(padded));
	put_note(notes, NT_AUXV, task->mm->layout.auxv, sizeof(task->mm->layout.auxv));
	put_mapped_files(notes, task);
}
