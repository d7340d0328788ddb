#include "oci/config/sections.h"

#include <limits.h>

const char *const config_hook_names[] = {
	"prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop", NULL};

void config_refuse_members(struct json object, const char *const *keys)
{
	for (; *keys; keys++) {
		struct json member = json_member(object, *keys);
		if (json_has_content(member))
			json_fail(member, "is not supported");
	}
}

const char *config_host_path(struct json json, const char *bundle)
{
	const char *path = json_string(json_required(json), "/");
	if (!*path)
		json_fail(json, "is empty");
	return *path == '/' ? path : arena_printf(&json.document->arena, "%s/%s", bundle, path);
}

static const char *read_uts_name(struct json json)
{
	const char *name = json_string(json, "");
	if (strlen(name) >= UTS_NAME_SIZE)
		json_fail(json, "is longer than %d bytes", UTS_NAME_SIZE - 1);
	return *name ? name : NULL;
}

static struct hook_list read_hook_list(struct json array)
{
	size_t count = json_length(array);
	struct hook *hooks = json_allocate(array, struct hook, count);
	for (size_t i = 0; i < count; i++) {
		struct json item = json_item(array, i);
		hooks[i].path = json_absolute_path(json_member(item, "path"));
		hooks[i].arguments = json_strings(json_member(item, "args"));
		hooks[i].environment = json_strings(json_member(item, "env"));
		hooks[i].timeout = (int)json_signed(json_member(item, "timeout"), 1, INT_MAX / 1000, 0);
	}
	return (struct hook_list){hooks, count};
}

static int read_document(struct config *config, const char *bundle)
{
	config->document.ignores_case = true;
	struct json top = json_root(&config->document);
	struct json process = json_required(json_member(top, "process"));
	config_read_process(process, &config->guest.process);
	config_inherit_file_limit(&config->guest.process);
	config->adjusts_oom_score = json_member(process, "oomScoreAdj").value;

	struct json root = json_required(json_member(top, "root"));
	config->root = config_host_path(json_member(root, "path"), bundle);
	config->guest.root_read_only = json_bool(json_member(root, "readonly"));
	config->hostname = read_uts_name(json_member(top, "hostname"));
	config->domainname = read_uts_name(json_member(top, "domainname"));
	config_read_mounts(json_member(top, "mounts"), bundle, &config->guest);
	config_read_linux(json_member(top, "linux"), config);
	for (size_t stage = 0; stage < HOOK_STAGES; stage++)
		config->hooks[stage] =
			read_hook_list(json_member(json_member(top, "hooks"), config_hook_names[stage]));
	config->annotations = json_settings(json_member(top, "annotations"), &config->annotation_count);
	return config->document.error;
}

int config_load(struct config *config, const char *path, const char *bundle)
{
	*config = (struct config){0};
	return json_load(&config->document, path) ?: read_document(config, bundle);
}

int config_load_descriptor(struct config *config, const char *name, int fd, const char *bundle)
{
	*config = (struct config){0};
	return json_load_descriptor(&config->document, name, fd) ?: read_document(config, bundle);
}

void config_free(struct config *config)
{
	json_document_free(&config->document);
	arena_free(&config->arena);
}
