#include "oci/options/options.h"

#include "base/alloc.h"
#include "oci/options/file.h"
#include "oci/options/types.h"
#include "oci/report.h"
#include "oci/suggestion.h"

#define ID_PLACEHOLDER "{id}"

enum { FILE_VERSION = 1 };

static const struct option {
	enum flag_id flag;
	const char *name, *form;
	size_t offset;
	const struct option_type *type;
} table[] = {
#define OPTION(id, scope, name, value, member, type, help) \
	{FLAG_##id, name, value, offsetof(struct sandbox_options, member), &option_##type},
#include "oci/options.def"
#undef OPTION
};

static const struct option *find_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (!strcmp(table[i].name, name))
			return &table[i];
	return NULL;
}

static const char *explain_unknown(const char *name)
{
	struct suggestion suggestion = {.typed = name + strspn(name, "-")};
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		suggestion_offer(&suggestion, table[i].name);
	return suggestion.best ? option_fault("there is no such option; did you mean %s?", suggestion.best)
	                       : "there is no such option";
}

static struct option_slot slot_of(struct sandbox_options *options, const struct option *option)
{
	return (struct option_slot){option->form ?: "false|true", (char *)options + option->offset};
}

/* The value as a flag would spell it. */
static const char *read_text(const struct option *option, struct json value)
{
	if (!option->form)
		return json_bool(value) ? "true" : "false";
	if (option->type->written == WRITTEN_AS_PATH)
		return json_absolute_path(value);
	return YAJL_IS_NUMBER(value.value) ? value.value->u.number.r : json_string(json_required(value), "");
}

static void read_value(struct sandbox_options *options, const struct option *option, struct json value)
{
	const char *text = read_text(option, value);
	const char *fault = option->type->set(slot_of(options, option), text);
	if (fault)
		json_fail(value, "\"%s\": %s", text, fault);
}

static void read_key(struct sandbox_options *options, const struct option *option, struct json value)
{
	if (option->type->written != WRITTEN_AS_LIST) {
		read_value(options, option, value);
		return;
	}
	if (!json_length(value))
		json_fail(value, "is empty: list something, or leave the key out");
	for (size_t i = 0; i < json_length(value); i++)
		read_value(options, option, json_item(value, i));
}

/* A misspelt or repeated key would silently drop a restriction, so both are refused. */
static int read_file(struct sandbox_options *options, const struct invocation *invocation)
{
	struct json top = json_required(json_root(&options->file));
	struct json version = json_member(top, "version");
	if (json_unsigned(version, UINT32_MAX, FILE_VERSION) != FILE_VERSION)
		json_fail(version, "this glacis reads only version %d", FILE_VERSION);

	auto_options struct sandbox_options replaced = DEFAULT_OPTIONS; /* checked, then dropped */
	const char **keys = json_keys(top);
	for (size_t i = 0; keys[i] && !options->file.error; i++) {
		const struct option *option = find_option(keys[i]);
		struct json value = json_member(top, keys[i]);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (!strcmp(keys[earlier], keys[i]))
				json_fail(value, "is given twice");
		if (option && value.value)
			read_key(invocation->values[option->flag] ? &replaced : options, option, value);
		else if (!option && strcmp(keys[i], "version") != 0)
			json_fail(value, "%s", explain_unknown(keys[i]));
	}
	return options->file.error;
}

static int read_flags(struct sandbox_options *options, const struct invocation *invocation)
{
	for (const struct option *option = table; option < table + ARRAY_SIZE(table); option++) {
		for (const char **text = invocation->values[option->flag]; text && *text; text++) {
			const char *fault = option->type->set(slot_of(options, option), *text);
			if (fault)
				return refuse("--%s=%s: %s", option->name, *text, fault);
		}
	}
	/* The file's keys are defaults, which need not all apply to each sandbox. */
	if (cli_value(invocation, FLAG_DNS) && !options->egress.policy.rule_count)
		return refuse("--dns has no effect without --allow");
	if (cli_value(invocation, FLAG_ALLOW) && options->no_network)
		return refuse("--allow has no effect on a sandbox without a network");
	return 0;
}

int options_read(struct sandbox_options *options, const struct invocation *invocation)
{
	int error = options_file_load(&options->file, cli_value(invocation, FLAG_CONFIG));
	if (!error && options->file.name)
		error = read_file(options, invocation);
	error = error ?: read_flags(options, invocation);
	if (!error && options->debug)
		report_enable_debug();
	return error;
}

static const char *apply_annotation(struct sandbox_options *options, const char *name, const char *text,
                                    bool has_network)
{
	const struct option *option = find_option(name);
	if (!option)
		return explain_unknown(name);
	if (!option->type->tighten)
		return "only the operator can set this option";
	if (option->flag == FLAG_ALLOW && !has_network)
		return "the operator allows no network";
	return option->type->tighten(slot_of(options, option), text);
}

static const char *insert_id(struct arena *owner, const char *path, const char *id)
{
	const char *place = path ? strstr(path, ID_PLACEHOLDER) : NULL;
	if (!place)
		return path;
	return arena_printf(owner, "%.*s%s%s", (int)(place - path), path, id, place + strlen(ID_PLACEHOLDER));
}

int options_fit(struct sandbox_options *options, struct config *config, const char *id)
{
	bool has_network = !options->no_network, asks_for_cap = false;
	for (size_t i = 0; i < config->annotation_count; i++) {
		const struct setting *annotation = &config->annotations[i];
		if (strncmp(annotation->name, ANNOTATION_PREFIX, strlen(ANNOTATION_PREFIX)) != 0)
			continue;
		const char *fault = apply_annotation(options, annotation->name + strlen(ANNOTATION_PREFIX),
		                                     annotation->value, has_network);
		if (fault)
			return refuse("%s: annotation %.100s=%.200s: %s", config->document.name,
			              annotation->name, annotation->value, fault);
		asks_for_cap |= !strcmp(annotation->name, ANNOTATION_PREFIX "overlay-size");
	}
	if (asks_for_cap && !options->overlay)
		return refuse("%s: annotation " ANNOTATION_PREFIX
		              "overlay-size has no effect without an overlay",
		              config->document.name);
	/* A sandbox of `do` has overlays of its own, which --disk bounds. */
	if (options->overlay && !config->guest.runs_jobs) {
		config->guest.root_overlay = true;
		config->guest.overlay_bytes = MAX(options->overlay_bytes, 1);
	}
	options->egress.audit_log = insert_id(&config->arena, options->egress.audit_log, id);
	return 0;
}

struct cgroup_options options_for_cgroup(const struct invocation *invocation)
{
	const char *rootless = cli_value(invocation, FLAG_ROOTLESS) ?: "auto";
	struct cgroup_options options = {.systemd = cli_is_set(invocation, FLAG_SYSTEMD_CGROUP)};
	if (strcmp(rootless, "auto") != 0)
		options.rights =
			cli_is_set(invocation, FLAG_ROOTLESS) ? CGROUP_RIGHTS_USER : CGROUP_RIGHTS_ROOT;
	return options;
}

void options_free(struct sandbox_options *options)
{
	policy_free(&options->egress.policy);
	json_document_free(&options->file);
}
