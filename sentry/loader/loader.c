#include "sentry/loader/loader.h"

#include <unistd.h>

#include "base/alloc.h"
#include "platform/title.h"
#include "sentry/identity/creds.h"
#include "sentry/loader/layout.h"
#include "sentry/loader/script.h"
#include "sentry/task/process.h"
#include "sentry/task/tracee.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/open.h"

enum { STRINGS_ALWAYS_ALLOWED = 32 * 4096, FILE_CAPS_SIZE_MAX = 24 };

/* The file that will really run, and its arguments, once scripts have given way to their interpreters. */
struct program {
	struct file *file;
	struct file_head head;
	const struct string_vector *arguments;
	struct string_vector script_arguments;
	struct stack_contents contents;
	struct elf_file elf, interpreter;
	struct file *interpreter_file;
};

void program_free(struct program *program)
{
	if (!program)
		return;
	elf_file_release(&program->elf);
	elf_file_release(&program->interpreter);
	file_put(program->interpreter_file);
	file_put(program->file);
	buf_free(&program->script_arguments.bytes);
	alloc_free(program);
}

/* The interpreter, its argument and the script's name take the place of the first argument. */
static int prepend_interpreter(struct program *program, const struct script_line *line, const char *name)
{
	bool is_nested = program->arguments == &program->script_arguments;
	struct buf old = buf_reading(program->arguments->bytes.data, program->arguments->bytes.size);
	const char *old_first = program->arguments->count ? buf_get_string(&old) : "";
	struct string_vector vector = {buf_growing(2 * (size_t)LOADER_STRINGS_MAX),
	                               MAX(program->arguments->count, 1) + 1};
	buf_put_string(&vector.bytes, line->interpreter);
	if (line->argument) {
		buf_put_string(&vector.bytes, line->argument);
		vector.count++;
	}
	buf_put_string(&vector.bytes, is_nested ? old_first : name);
	size_t rest = buf_left(&old);
	buf_put(&vector.bytes, buf_get_view(&old, rest), rest);

	buf_free(&program->script_arguments.bytes);
	program->script_arguments = vector;
	program->arguments = &program->script_arguments;
	return vector.bytes.error ? -ENOMEM : 0;
}

static int follow_scripts(struct task *task, const struct load_request *request, struct program *program)
{
	for (int depth = 0;; depth++) {
		int result = file_head_read(task, program->file, &program->head);
		if (result < 0 || !file_head_is_script(&program->head))
			return result;
		struct script_line line;
		if ((result = script_line_parse(&program->head, &line)) < 0)
			return result;
		if (request->name_closes_on_exec)
			return -ENOENT;
		if (depth == LOADER_INTERPRETER_DEPTH_MAX)
			return -ELOOP;
		if ((result = prepend_interpreter(program, &line, request->name)) < 0)
			return result;
		file_put(take(program->file));
		if ((result = vfs_open_executable(task, AT_FDCWD, line.interpreter, 0, &program->file)) < 0)
			return result;
	}
}

static bool strings_fit(const struct task *task, const struct stack_contents *contents)
{
	uint64_t quarter = task_rlimit(task, RLIMIT_STACK) / 4;
	size_t size = contents->arguments->bytes.size + contents->environment->bytes.size +
	              strlen(contents->name) + 1 +
	              (contents->arguments->count + contents->environment->count) * sizeof(uint64_t);
	return size <= MAX(MIN(quarter, LOADER_STRINGS_MAX), STRINGS_ALWAYS_ALLOWED);
}

static int decide_creds(struct task *task, struct file *file, struct image *image)
{
	struct inode *inode = file_inode(file);
	struct exec_privileges privileges = {
		/* A memfd is on no mount of the container's, and nor is a file that has been unmounted. */
		.nosuid = path_has_flag(&file->path, MOUNT_NO_SUID) || !file->path.mount->table,
		.unsafe = (task->tracee && !task->tracee->is_privileged) ||
	                  (task->fs->ref.count > 1 && task->fs->ref.count > task->process->live_threads),
	};
	/* Root gets its whole bounding set whatever the file says, and asking may cost a Gofer request. */
	bool is_root =
		task->creds->uid.real == 0 && task->creds->uid.effective == 0 && !task->creds->securebits;
	uint8_t storage[FILE_CAPS_SIZE_MAX];
	struct buf caps = buf_over(storage, sizeof(storage));
	if (!privileges.nosuid && !is_root && inode->ops->get_xattr &&
	    inode->ops->get_xattr(inode, XATTR_CAPABILITIES, &caps) == 0 && !caps.error) {
		privileges.file_caps = caps.data;
		privileges.file_caps_size = caps.size;
	}
	/* The file may have changed since it was opened, to one that is set-id and not for this user. */
	bool grants = privileges.file_caps || (inode->attributes.mode & (S_ISUID | S_ISGID));
	int error = grants ? inode_permit(inode, task->creds, X_OK) : 0;
	privileges.mode = inode->attributes.mode;
	privileges.uid = inode->attributes.uid;
	privileges.gid = inode->attributes.gid;
	return error ?: creds_for_exec(task->creds, &privileges, &image->creds, &image->secure);
}

static int open_interpreter(struct task *task, const char *name, struct file **file, struct elf_file *elf)
{
	struct file_head head;
	int result = vfs_open_executable(task, AT_FDCWD, name, 0, file);
	if (result == 0)
		result = file_head_read(task, *file, &head);
	if (result == 0)
		result = head.size < sizeof(Elf64_Ehdr) ? -EIO : elf_file_read(task, *file, &head, elf);
	return result == -ENOEXEC ? -ELIBBAD : result;
}

void image_release(struct image *image)
{
	context_release(take(image->context));
	mm_put(take(image->mm));
	creds_put(take(image->creds));
}

int loader_open(struct task *task, const struct load_request *request, struct program **out,
                struct image *image)
{
	auto_program struct program *program = alloc_new(struct program);
	if (!program)
		return -ENOMEM;
	program->file = file_get(request->file);
	program->arguments = request->arguments;
	int result = follow_scripts(task, request, program);
	if (result < 0)
		return result;
	program->contents = (struct stack_contents){
		.arguments = program->arguments, .environment = request->environment, .name = request->name};
	if (!strings_fit(task, &program->contents))
		return -E2BIG;
	result = elf_file_read(task, program->file, &program->head, &program->elf);
	if (result == 0 && program->elf.interpreter)
		result = open_interpreter(task, program->elf.interpreter, &program->interpreter_file,
		                          &program->interpreter);
	if (result == 0)
		result = decide_creds(task, program->file, image);
	if (result == 0)
		*out = take(program);
	return result;
}

/* Anyone can name a file as an interpreter, so that must be readable too. */
static bool may_inspect(const struct task *task, const struct program *program, const struct image *image)
{
	return !image->secure && inode_permit(file_inode(program->file), task->creds, R_OK) == 0 &&
	       (!program->interpreter_file ||
	        inode_permit(file_inode(program->interpreter_file), task->creds, R_OK) == 0);
}

int loader_fill(struct task *task, struct program *program, const struct image *image)
{
	image->mm->dumpable = may_inspect(task, program, image);
	auto_file struct file *replaced = image->mm->executable;
	image->mm->executable = file_get(program->file);
	space_set_title(image->mm->space, program->arguments->bytes.data, program->arguments->bytes.size);
	int result =
		layout_build(task, image, &program->elf,
	                     program->elf.interpreter ? &program->interpreter : NULL, &program->contents);
	return result == -ESRCH ? -ENOMEM : result;
}

int loader_fill_new(struct task *task, struct program *program, struct image *image)
{
	int result = mm_create(&image->mm, &image->context);
	return result < 0 ? result : loader_fill(task, program, image);
}

bool loader_may_reuse_space(const struct task *task, const struct program *program, const struct image *image)
{
	return may_inspect(task, program, image) && !creds_privilege_changed(task->creds, image->creds) &&
	       !task->tracee && task->process->space == task->mm->space && mm_can_be_emptied(task->mm);
}
