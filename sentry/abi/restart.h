/* Linux's results for a call that a signal interrupted. A tracer can see them, but the caller never does. */
#pragma once

enum {
	ERESTARTSYS = 512,    /* EINTR after a handler without SA_RESTART; otherwise made again */
	ERESTARTNOINTR = 513, /* always made again */
	ERESTARTNOHAND = 514, /* EINTR after any handler; otherwise made again */
	ERESTART_RESTARTBLOCK =
		516, /* EINTR after any handler; otherwise resumed from the task's restart record */
};
