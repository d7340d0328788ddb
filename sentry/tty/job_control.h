/* How terminals and sessions are tied, and what that means for background jobs. Nothing here waits. */
#pragma once

#include "sentry/tty/terminal.h"

/* The controlling terminal, or NULL. Takes NULL. */
struct tty *tty_of_process(const struct process *process);
bool tty_controls(const struct tty *tty, const struct process *process);

/*
 * Lets a task of the foreground go on. One of the background gets -ERESTARTSYS, after its group was sent
 * `signal` (SIGTTIN or SIGTTOU), or -EIO if nothing could stop it.
 */
must_check int tty_require_foreground(struct tty *tty, struct task *task, int signal);

void tty_signal_foreground(struct tty *tty, int signal);

/* What opening a slave does without O_NOCTTY: attaches it if both it and the process are free for that. */
void tty_offer(struct tty *tty, struct process *process);

/* As tty_attach, with any group in the foreground. The second undoes it, and signals no one. */
void tty_attach_group(struct tty *tty, struct session *session, struct process_group *foreground);
void tty_detach(struct tty *tty);

/* Signals the session's leader, if there is a session, and parts it from the terminal. */
void tty_hang_up_session(struct tty *tty);

/* TIOCSCTTY, TIOCNOTTY and TIOCSPGRP. */
must_check int tty_claim(struct tty_file *opened, struct task *task, bool steal);
must_check int tty_give_up(struct tty *tty, struct process *process);
must_check int tty_set_foreground(struct tty *tty, struct task *task, struct uaddr group_id);
