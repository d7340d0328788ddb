#include "sentry/system/audit.h"

#include <unistd.h>

#include "gofer/net/policy/audit.h"
#include "sentry/identity/creds.h"
#include "sentry/loader/loader.h"
#include "sentry/task/process.h"

void audit_exec(struct task *task, const char *path, const struct string_vector *arguments)
{
	int fd = task->container->audit_fd;
	if (fd < 0)
		return;
	uint8_t storage[AUDIT_EXEC_REPORT_MAX];
	struct buf report = buf_over(storage, sizeof(storage));
	buf_put_u32(&report, (uint32_t)task->process->pid);
	buf_put_u32(&report, task->creds->uid.effective);
	buf_put(&report, path, strnlen(path, AUDIT_EXEC_REPORT_MAX / 2));
	buf_put_u8(&report, 0);
	buf_put(&report, arguments->bytes.data, MIN(arguments->bytes.size, report.capacity - report.size));

	auto_unlock struct mutex *held = mutex_lock(&task->container->audit_lock);
	/* The reply says that the line is written. These fail only when the sandbox is ending. */
	sched_unlock();
	if (write(fd, report.data, report.size) > 0)
		ignore_result(read(fd, storage, 1));
	sched_relock();
}
