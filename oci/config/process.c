/* config.json's "process". */
#include "oci/config/sections.h"

#include <linux/ioprio.h>
#include <sched.h>
#include <sys/capability.h>

#include "base/log.h"

static const char *const limit_names[RLIMIT_COUNT] = {
#define LIMIT(name) [name] = #name
	LIMIT(RLIMIT_CPU),      LIMIT(RLIMIT_FSIZE), LIMIT(RLIMIT_DATA),   LIMIT(RLIMIT_STACK),
	LIMIT(RLIMIT_CORE),     LIMIT(RLIMIT_RSS),   LIMIT(RLIMIT_NPROC),  LIMIT(RLIMIT_NOFILE),
	LIMIT(RLIMIT_MEMLOCK),  LIMIT(RLIMIT_AS),    LIMIT(RLIMIT_LOCKS),  LIMIT(RLIMIT_SIGPENDING),
	LIMIT(RLIMIT_MSGQUEUE), LIMIT(RLIMIT_NICE),  LIMIT(RLIMIT_RTPRIO), LIMIT(RLIMIT_RTTIME),
#undef LIMIT
};

/* Above the guest's fs.nr_open, every setrlimit that kept the hard limit would fail. */
static void cap_file_limit(struct process_spec *process)
{
	enum { GUEST_NR_OPEN = 1 << 20 };
	struct resource_limit *limit = &process->limits.of[RLIMIT_NOFILE];
	*limit = (struct resource_limit){MIN(limit->soft, GUEST_NR_OPEN), MIN(limit->hard, GUEST_NR_OPEN)};
}

static void read_limit(struct json item, struct process_spec *process)
{
	struct json type = json_required(json_member(item, "type"));
	const char *name = json_string(type, "");
	size_t resource = 0;
	while (resource < RLIMIT_COUNT && strcmp(name, limit_names[resource]) != 0)
		resource++;
	if (resource == RLIMIT_COUNT) {
		json_fail(type, "\"%s\" is not a resource limit", name);
		return;
	}
	struct resource_limit *limit = &process->limits.of[resource];
	limit->soft = json_unsigned(json_member(item, "soft"), UINT64_MAX, 0);
	limit->hard = json_unsigned(json_member(item, "hard"), UINT64_MAX, 0);
	if (limit->soft > limit->hard)
		json_fail(item, "the soft limit is above the hard one");
	if (resource == RLIMIT_NOFILE)
		cap_file_limit(process);
	process->limits_given |= 1U << resource;
}

/* Docker and Kubernetes name none, and servers count on the high one that their daemons pass down. */
void config_inherit_file_limit(struct process_spec *process)
{
	struct rlimit own;
	if ((process->limits_given & 1U << RLIMIT_NOFILE) || getrlimit(RLIMIT_NOFILE, &own) < 0)
		return;
	process->limits.of[RLIMIT_NOFILE] = (struct resource_limit){own.rlim_cur, own.rlim_max};
	cap_file_limit(process);
	process->limits_given |= 1U << RLIMIT_NOFILE;
}

uint64_t config_capability(const char *name)
{
	cap_value_t number;
	bool known = !strncasecmp(name, "CAP_", 4) && !cap_from_name(name, &number);
	return known && number <= CREDS_CAPABILITY_LAST ? CAPABILITY_BIT(number) : 0;
}

/* The specification asks for a warning, and not an error, about a name that is unknown. */
static uint64_t read_capabilities(struct json array)
{
	uint64_t set = 0;
	for (const char **name = json_strings(array); *name; name++) {
		uint64_t bit = config_capability(*name);
		if (!bit && !array.document->error)
			log_warning("%s: %s: %s is unknown, and is left out", array.document->name,
			            array.field, *name);
		set |= bit;
	}
	return set;
}

static void read_user(struct json user, struct process_spec *process)
{
	process->creds.uid = (uint32_t)json_unsigned(json_member(user, "uid"), ID_MAX, 0);
	process->creds.gid = (uint32_t)json_unsigned(json_member(user, "gid"), ID_MAX, 0);
	process->umask = (uint32_t)json_unsigned(json_member(user, "umask"), UINT32_MAX, 022) & 0777;

	struct json array = json_member(user, "additionalGids");
	size_t count = json_length(array);
	if (count > CREDS_GROUPS_MAX)
		json_fail(array, "has more than %d groups", CREDS_GROUPS_MAX);
	uint32_t *groups = json_allocate(array, uint32_t, count);
	for (size_t i = 0; i < count; i++)
		groups[i] = (uint32_t)json_unsigned(json_required(json_item(array, i)), ID_MAX, 0);
	process->creds.groups = groups;
	process->creds.group_count = count;
}

static void read_command(struct json object, struct process_spec *process)
{
	struct json arguments = json_required(json_member(object, "args"));
	process->arguments = json_strings(arguments);
	if (!process->arguments[0] || !*process->arguments[0])
		json_fail(arguments, "must name a program");

	struct json environment = json_member(object, "env");
	process->environment = json_strings(environment);
	for (size_t i = 0; process->environment[i]; i++)
		if (*process->environment[i] == '=' || !strchr(process->environment[i], '='))
			json_fail(json_item(environment, i), "must have the form NAME=VALUE");
	process->directory = json_absolute_path(json_member(object, "cwd"));
}

static void read_scheduler(struct json object, struct sched_request *request)
{
	static const struct keyword policies[] = {KEYWORD(SCHED_OTHER), KEYWORD(SCHED_FIFO),
	                                          KEYWORD(SCHED_RR),    KEYWORD(SCHED_BATCH),
	                                          KEYWORD(SCHED_IDLE),  {0}};
	static const struct keyword known_flags[] = {{"SCHED_FLAG_RESET_ON_FORK", true}, {0}};
	if (!json_has_content(object))
		return;
	request->policy = (int)config_keyword(json_member(object, "policy"), policies);
	request->nice = (int)json_signed(json_member(object, "nice"), NICE_MIN, NICE_MAX, 0);
	struct json priority = json_member(object, "priority");
	request->realtime_priority = (int)json_signed(priority, 0, REALTIME_PRIORITY_MAX, 0);
	if (sched_policy_is_realtime(request->policy) != (request->realtime_priority > 0))
		json_fail(priority, "must be above 0 for SCHED_FIFO and SCHED_RR, and for no other policy");
	struct json flags = json_member(object, "flags");
	for (size_t i = 0; i < json_length(flags); i++)
		request->reset_on_fork |= config_keyword(json_item(flags, i), known_flags);
}

static uint16_t read_io_priority(struct json object)
{
	static const struct keyword classes[] = {
		KEYWORD(IOPRIO_CLASS_RT), KEYWORD(IOPRIO_CLASS_BE), KEYWORD(IOPRIO_CLASS_IDLE), {0}};
	if (!json_has_content(object))
		return 0;
	uint32_t class = config_keyword(json_member(object, "class"), classes);
	return (uint16_t)(class << IOPRIO_CLASS_SHIFT |
	                  json_unsigned(json_member(object, "priority"), IOPRIO_NR_LEVELS - 1, 0));
}

void config_add_variable(struct arena *owner, struct process_spec *process, const char *variable)
{
	size_t count = 0;
	while (process->environment[count])
		count++;
	const char **longer = arena_array(owner, const char *, count + 2);
	memcpy(longer, process->environment, count * sizeof(*longer));
	longer[count] = variable;
	process->environment = longer;
}

void config_read_process(struct json object, struct process_spec *process)
{
	*process = (struct process_spec){0};
	object.document->ignores_case = true;
	read_command(object, process);
	read_user(json_member(object, "user"), process);
	process->creds.no_new_privs = json_bool(json_member(object, "noNewPrivileges"));
	process->oom_score_adj = (int)json_signed(json_member(object, "oomScoreAdj"), -1000, 1000, 0);

	struct json sets = json_member(object, "capabilities");
	process->creds.caps.bounding = read_capabilities(json_member(sets, "bounding"));
	process->creds.caps.effective = read_capabilities(json_member(sets, "effective"));
	process->creds.caps.permitted = read_capabilities(json_member(sets, "permitted"));
	process->creds.caps.inheritable = read_capabilities(json_member(sets, "inheritable"));
	process->creds.caps.ambient = read_capabilities(json_member(sets, "ambient"));

	struct json limits = json_member(object, "rlimits");
	for (size_t i = 0; i < json_length(limits); i++)
		read_limit(json_item(limits, i), process);

	process->terminal_streams = json_bool(json_member(object, "terminal")) ? ALL_STANDARD_STREAMS : 0;
	struct json size = json_member(object, "consoleSize");
	process->rows = (uint16_t)json_unsigned(json_member(size, "height"), UINT16_MAX, 0);
	process->columns = (uint16_t)json_unsigned(json_member(size, "width"), UINT16_MAX, 0);
	read_scheduler(json_member(object, "scheduler"), &process->scheduling);
	process->io_priority = read_io_priority(json_member(object, "ioPriority"));
}
