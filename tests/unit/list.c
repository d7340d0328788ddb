/* The list against a plain array, under random insertions and removals. */
#include "base/list.h"
#include "tests/unit/unit.h"

#include <signal.h>

enum { ITEMS = 30, STEPS = 2000 };

struct item {
	int number;
	struct list_link link;
};

struct model {
	struct item *order[ITEMS + 1]; /* ends with NULL */
	size_t count;
};

static struct item items[ITEMS];

static void insert_both(struct list *list, struct model *model, size_t at, struct item *item)
{
	if (at == 0)
		list_prepend(list, &item->link);
	else if (at == model->count)
		list_append(list, &item->link);
	else
		list_insert(list, &model->order[at]->link, &item->link);
	memmove(&model->order[at + 1], &model->order[at], (++model->count - at) * sizeof(*model->order));
	model->order[at] = item;
}

static void remove_both(struct list *list, struct model *model, size_t at)
{
	if (at == 0)
		EXPECT(list_pop(list, struct item, link) == model->order[0]);
	else
		list_remove(&model->order[at]->link);
	memmove(&model->order[at], &model->order[at + 1], (model->count-- - at) * sizeof(*model->order));
}

UNIT_LOOP_TEST(keeps_the_order_of_an_array, 10)
{
	struct prng prng = {(uint64_t)_i};
	struct list list = {0};
	struct model model = {0};
	for (int step = 0; step < STEPS; step++) {
		struct item *picked = &items[prng_below(&prng, ITEMS)];
		if (list_is_linked(&picked->link))
			remove_both(&list, &model, prng_below(&prng, model.count));
		else
			insert_both(&list, &model, prng_below(&prng, model.count + 1), picked);

		size_t at = 0;
		struct list_link *previous = NULL;
		list_for_each(item, &list, struct item, link) {
			EXPECT(item == model.order[at++] && item->link.previous == previous);
			previous = &item->link;
		}
		EXPECT(at == model.count && list.count == at && list.last == previous);
	}
}

UNIT_TEST(a_loop_may_remove_its_item)
{
	struct list list = {0};
	for (size_t i = 0; i < ITEMS; i++)
		list_append(&list, &items[i].link);
	list_for_each(item, &list, struct item, link)
		list_remove(&item->link);
	ck_assert(list_is_empty(&list));
	ck_assert_ptr_null(list_pop(&list, struct item, link));
}

UNIT_SIGNAL_TEST(a_link_cannot_be_in_two_lists, SIGILL)
{
	struct list lists[2] = {0};
	list_append(&lists[0], &items[0].link);
	list_append(&lists[1], &items[0].link);
}
