/* The names that a trace gives to flags and commands. */
#pragma once

#include "base/buf.h"

/* It applies when the bits under `mask` equal `value`. A list ends with one that has no name. */
struct symbol {
	const char *name;
	uint64_t value, mask;
};

/* Appends the names that apply, joined by "|", and then any bits that none of them took. */
void symbols_put(struct buf *out, const struct symbol *symbols, uint64_t value);

extern const struct symbol open_symbols[], descriptor_flag_symbols[], access_symbols[], at_symbols[],
	unlink_symbols[], file_type_symbols[], whence_symbols[], fcntl_symbols[], flock_symbols[],
	ioctl_symbols[], rename_symbols[], protection_symbols[], map_symbols[], remap_symbols[],
	advice_symbols[], clone_symbols[], wait_symbols[], id_type_symbols[], signal_mask_symbols[],
	signal_action_symbols[], handler_symbols[], futex_symbols[], clock_symbols[], resource_symbols[],
	prctl_symbols[], arch_prctl_symbols[], poll_symbols[], epoll_symbols[], epoll_control_symbols[],
	family_symbols[], socket_type_symbols[], socket_level_symbols[], message_symbols[],
	shutdown_symbols[], random_symbols[];
