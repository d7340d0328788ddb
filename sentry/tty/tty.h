/*
 * Terminals, as the rest of the kernel sees them. Every terminal is a pseudo-terminal: a master, which stands
 * for the keyboard and the screen, and a slave, which programs use. None of these functions waits.
 */
#pragma once

#include "base/compiler.h"

struct file;
struct process;
struct session;
struct tty;

/* The session's leader is exiting: signals the foreground group, and parts the session from its terminal. */
void tty_session_leader_exits(struct session *session);

/* The device number of the process's controlling terminal and its foreground group: 0 and -1 without one. */
uint32_t tty_device_of(const struct process *process);
int tty_foreground_of(const struct process *process);

/* The terminal of a master or a slave, valid while that is open; NULL for any other file. */
struct tty *tty_of_file(struct file *file);

/* Makes it the controlling terminal of `leader`'s session, which has none. Any other session loses it. */
void tty_attach(struct tty *tty, struct process *leader);

/* Sends SIGWINCH to the foreground group if the size has changed. */
void tty_resize(struct tty *tty, uint16_t rows, uint16_t columns);
