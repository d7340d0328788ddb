#include "oci/do/enclosure.h"

#include "base/alloc.h"
#include "oci/cgroup/files.h"
#include "oci/do/program.h"
#include "oci/do/project_links.h"
#include "oci/image/restore.h"
#include "oci/report.h"

/* The guest gets the caller's network, but only by rules, and no port of it. */
static int describe_network(struct creation *creation, const struct invocation *invocation)
{
	struct sandbox_options *options = &creation->options;
	/* A file that nobody named holds defaults for bundles, and must not open what is closed here. */
	bool is_asked_for = cli_value(invocation, FLAG_ALLOW) || cli_value(invocation, FLAG_CONFIG);
	options->no_network |= !is_asked_for || !options->egress.policy.rule_count;
	if (options->no_network && !strcmp(cli_value(invocation, FLAG_NETWORK) ?: "", "namespace"))
		return refuse("--network=namespace needs --allow: `do` reaches only what a rule names");
	if (!strcmp(cli_value(invocation, FLAG_VOLUME_IPC) ?: "", "shared"))
		return refuse("--volume-ipc=shared needs a bundle: `do` reaches no socket of the host");
	options->volume_ipc = VOLUME_IPC_PRIVATE;
	creation->config.guest.outbound_only = true;
	creation->config.namespaces[NAMESPACE_NETWORK].wanted = options->no_network;
	return 0;
}

static int64_t as_resource(uint64_t limit)
{
	return limit == LIMIT_NONE ? 0 : (int64_t)limit;
}

static void describe_limits(struct config *config, const struct sandbox_limits *limits)
{
	struct resources *resources = &config->resources;
	resources->guest.tasks = as_resource(limits->tasks);
	resources->guest.memory = resources->memory_and_swap = as_resource(limits->memory_bytes);
	resources->guest.cpu_quota = as_resource(limits->cpu_quota_us);
	resources->guest.cpu_period = resources->guest.cpu_quota ? DEFAULT_CPU_PERIOD : 0;
	config->guest.disk_bytes = limits->disk_bytes == LIMIT_NONE ? 0 : MAX(limits->disk_bytes, 1);
}

int enclosure_describe(struct enclosure *enclosure, const struct invocation *invocation, const char *name)
{
	struct creation *creation = &enclosure->creation;
	struct config *config = &creation->config;
	*config = (struct config){
		.guest = {.process = program_default(), .runs_jobs = true},
		.hostname = "glacis",
	};
	enclosure->terms =
		(struct terms){.limits = DEFAULT_COMMAND_LIMITS, .json = cli_is_set(invocation, FLAG_JSON)};
	int error = limits_read_sandbox(invocation, &enclosure->limits);
	error = error ?: limits_read_command(invocation, &enclosure->terms.limits);
	error = error ?: options_read(&creation->options, invocation) ?: describe_network(creation, invocation);
	error = error
	                ?: cli_refuse_flags(invocation, FLAG_BIT(OVERLAY_SIZE),
	                                    "is for a bundle: `do` has --disk");
	error = error ?: project_links_check("audit-log", creation->options.egress.audit_log);
	error = error ?: project_links_check("rootfs", cli_value(invocation, FLAG_ROOTFS));
	error = error ?: view_describe(invocation, config, &enclosure->folder);
	error = error ?: program_read_flags(invocation, &config->arena, &config->guest.process);
	const char *image = cli_value(invocation, FLAG_FROM);
	error = error ?: image ? restore_find(&enclosure->image, image) : 0;
	if (error)
		return error;
	config->guest.awaits_image = image;
	describe_limits(config, &enclosure->limits);
	enclosure->terms.disk_bytes = enclosure->limits.disk_bytes;
	enclosure->terms.process = config->guest.process;
	enclosure->terms.working_folder = enclosure->folder.obstacle ? NULL : enclosure->folder.path;
	enclosure->terms.writes_through = enclosure->folder.writes_through;
	return options_fit(&creation->options, config, name ?: "do");
}

static bool can_limit_memory(const struct cgroup *cgroup)
{
	return cgroup_has(cgroup, cgroup_is_unified() ? "memory.max" : "memory.limit_in_bytes");
}

static bool can_limit_cpu(const struct cgroup *cgroup)
{
	return cgroup_has(cgroup, cgroup_is_unified() ? "cpu.max" : "cpu.cfs_quota_us");
}

static int refuse_limit(const struct cgroup *cgroup, const char *flag)
{
	return refuse(
		"--%s cannot be enforced: %s. Run as root, or in a systemd user session with version 2 of "
		"cgroups, or leave the flag out",
		flag, cgroup->obstacle ?: "the caller's cgroup does not pass that controller on");
}

int enclosure_create_cgroup(struct enclosure *enclosure, struct cgroup_options options)
{
	struct state *state = &enclosure->creation.state;
	struct cgroup *cgroup = &state->cgroup;
	struct resources *resources = &enclosure->creation.config.resources;
	options.lean = !state->is_session;
	/* It is recorded first, so that `delete` can always find it. */
	int error = cgroup_plan(cgroup, &enclosure->creation.config, state->id ?: "do", options);
	error = error ?: state->is_session ? state_save(state) : 0;
	/* Only once it exists does a cgroup tell which limits it can hold. */
	error = error ?: cgroup_create(cgroup, &(struct resources){0});
	if (error || cgroup->unit)
		return error;
	if (resources->guest.cpu_quota && !can_limit_cpu(cgroup))
		return refuse_limit(cgroup, "cpus");
	if (resources->guest.memory && !can_limit_memory(cgroup)) {
		if (!enclosure->limits.memory_is_default)
			return refuse_limit(cgroup, "memory");
		resources->guest.memory = resources->memory_and_swap = 0;
	}
	return cgroup_update(cgroup, resources);
}

bool enclosure_has_its_memory_limit(const struct enclosure *enclosure)
{
	return enclosure->limits.memory_bytes == LIMIT_NONE ||
	       can_limit_memory(&enclosure->creation.state.cgroup);
}

void enclosure_warn(const struct enclosure *enclosure, struct outcome *outcome)
{
	const struct working_folder *folder = &enclosure->folder;
	outcome->memory_is_unenforced = enclosure->terms.memory_is_unenforced;
	if (outcome->memory_is_unenforced && !outcome->json)
		log_warning("the default limit on memory is not enforced, for want of a cgroup; "
		            "--memory=none accepts that");
	if (folder->obstacle)
		outcome->hint = arena_printf(&outcome->strings,
		                             "the working folder was left out, as %s; --volume can share it",
		                             folder->obstacle);
}

void enclosure_end(struct enclosure *enclosure)
{
	struct creation *creation = &enclosure->creation;
	if (!creation->state.is_session) {
		caller_close(&creation->stand_in);
		ignore_result(
			cgroup_remove(&creation->state.cgroup)); /* it has said why, and the result stands */
	}
	lifecycle_end(creation);
	image_folder_close(&enclosure->image);
}
