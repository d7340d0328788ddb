/* A socket's options in a snapshot. Those of options.def are saved if changed, by Linux's numbers. */
#include "sentry/identity/creds.h"
#include "sentry/net/socket_snapshot.h"

static void save_stored(struct saver *saver, const struct socket *socket)
{
	size_t count = 0;
	for (struct changed_option option = {0}; options_next_changed(socket, &option);)
		count++;
	save_count(saver, count);
	for (struct changed_option option = {0}; options_next_changed(socket, &option);) {
		save_i32(saver, option.level);
		save_i32(saver, option.name);
		save_i32(saver, option.value);
	}
}

void save_options(struct saver *saver, const struct socket *socket)
{
	const struct socket_options *options = &socket->options;
	save_stored(saver, socket);
	save_u32(saver, (uint32_t)options->send_buffer);
	save_u32(saver, (uint32_t)options->receive_buffer);
	save_bool(saver, options->send_buffer_was_set);
	save_u32(saver, (uint32_t)options->receive_low_water);
	save_i64(saver, options->send_timeout);
	save_i64(saver, options->receive_timeout);
	save_bool(saver, options->linger.enabled);
	save_i32(saver, options->linger.seconds);
	save_bool(saver, options->is_bound_to_device);
	save_u32(saver, (uint32_t)options->congestion_control);
}

static bool may_set(const struct loader *loader, uint64_t privileges)
{
	for (int capability = 0; privileges >> capability; capability++)
		if ((privileges & CAPABILITY_BIT(capability)) && bundle_grants(loader, capability))
			return true;
	return !privileges;
}

static void load_stored(struct loader *loader, struct socket *socket)
{
	struct option_call call = {.task = loader->task};
	call.level = load_i32(loader);
	call.name = load_i32(loader);
	int32_t value = load_i32(loader);
	call.value = buf_reading(&value, sizeof(value));
	if (may_set(loader, option_privileges(call.level, call.name, value)))
		load_check(loader, options_set_stored(socket, &call) == 0);
	else
		load_fail(loader, -EPERM, "the bundle lacks the capability for socket option %d", call.name);
}

void load_options(struct loader *loader, struct socket *socket)
{
	struct socket_options *options = &socket->options;
	load_each(loader, STORED_OPTION_COUNT)
		load_stored(loader, socket);
	options->send_buffer = load_u32_max(loader, INT32_MAX);
	options->receive_buffer = load_u32_max(loader, INT32_MAX);
	options->send_buffer_was_set = load_bool(loader);
	options->receive_low_water = (size_t)load_i32_in(loader, 1, INT32_MAX);
	options->send_timeout = load_i64_in(loader, -1, INT64_MAX);
	options->receive_timeout = load_i64_in(loader, -1, INT64_MAX);
	options->linger.enabled = load_bool(loader);
	options->linger.seconds = load_i32(loader);
	options->is_bound_to_device = load_bool(loader);
	options->congestion_control = load_u32_max(loader, CONGESTION_CONTROLS - 1);
}
