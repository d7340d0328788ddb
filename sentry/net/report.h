/* The text of the files in /proc/net. */
#pragma once

#include "base/buf.h"

struct net_namespace;

struct net_report {
	const char *name;
	void (*write)(struct net_namespace *net, struct buf *text); /* never waits */
};

/* Ends with an entry whose name is NULL. */
extern const struct net_report net_reports[];
