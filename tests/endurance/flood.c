/* `flood NAME...` runs floods in turn, prints what ended the last, and keeps it all until its input ends. */
#include "tests/endurance/flood.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { FLOODS_MAX = 128 };

static struct {
	const char *name;
	flood_step *function;
} floods[FLOODS_MAX];
static size_t flood_count;

char flood_bytes[MEBIBYTE];

void flood_register(const char *name, flood_step *function)
{
	if (flood_count == FLOODS_MAX)
		abort();
	floods[flood_count].name = name;
	floods[flood_count++].function = function;
}

const char *flood_name(const char *folder, long step)
{
	static char path[PAGE];
	snprintf(path, sizeof(path), "%s/%0200ld", folder, step);
	return path;
}

bool flood_fill(int fd)
{
	while (write(fd, flood_bytes, 60000) > 0)
		continue;
	return errno == EAGAIN;
}

/* Returns how many steps succeeded. */
static long run_flood(const char *name)
{
	for (size_t i = 0; i < flood_count; i++) {
		if (strcmp(floods[i].name, name) != 0)
			continue;
		long step = 0;
		while (floods[i].function(step))
			step++;
		return step;
	}
	fprintf(stderr, "no flood is called %s\n", name);
	exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	long steps = 0;
	for (int i = 1; i < argc; i++)
		steps = run_flood(argv[i]);
	char line[64];
	int size = snprintf(line, sizeof(line), "%s %ld\n", strerrorname_np(errno), steps);
	if (write(STDOUT_FILENO, line, (size_t)size) != size || read(STDIN_FILENO, line, 1) < 0)
		return 1;
	while (wait(NULL) > 0)
		continue;
	return 0;
}
