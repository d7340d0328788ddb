/* An intrusive, doubly linked list. A zeroed list is empty and a zeroed link is in no list. */
#pragma once

#include "base/compiler.h"

struct list_link {
	struct list_link *next;
	struct list_link *previous;
	struct list *list;
};

/* It owns nothing, and must not move while it has members. */
struct list {
	struct list_link *first;
	struct list_link *last;
	size_t count;
};

static inline bool list_is_empty(const struct list *list)
{
	return !list->first;
}

static inline bool list_is_linked(const struct list_link *link)
{
	return link->list != NULL;
}

/* Puts `link` in front of `before`, or at the end when that is NULL. */
static inline void list_insert(struct list *list, struct list_link *before, struct list_link *link)
{
	INVARIANT(!link->list);
	link->list = list;
	link->next = before;
	link->previous = before ? before->previous : list->last;
	*(link->previous ? &link->previous->next : &list->first) = link;
	*(before ? &before->previous : &list->last) = link;
	list->count++;
}

static inline void list_append(struct list *list, struct list_link *link)
{
	list_insert(list, NULL, link);
}

static inline void list_prepend(struct list *list, struct list_link *link)
{
	list_insert(list, list->first, link);
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list_link *link)
{
	struct list *list = link->list;
	if (!list)
		return;
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
	list->count--;
	*link = (struct list_link){0};
}

static inline struct list_link *list_pop_link(struct list *list)
{
	struct list_link *link = list->first;
	if (link)
		list_remove(link);
	return link;
}

static inline void *list_owner(struct list_link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

/* Each yields the object that holds the link, or NULL. */
#define list_item(link, type, member) ((type *)list_owner(link, offsetof(type, member)))
#define list_first(list, type, member) list_item((list)->first, type, member)
#define list_last(list, type, member) list_item((list)->last, type, member)
#define list_next(item, member) list_item((item)->member.next, __typeof__(*(item)), member)
#define list_pop(list, type, member) list_item(list_pop_link(list), type, member)

/* Declares `item`. The body may remove or free `item`, but no other member, and must not wait. */
#define list_for_each(item, list, type, member)                                      \
	for (__typeof__(type) *item = list_first(list, type, member), *item##_after; \
	     item && (item##_after = list_next(item, member), true); item = item##_after)
