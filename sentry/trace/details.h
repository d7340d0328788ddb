/* What a trace knows about an argument beyond its kind in the syscall table. */
#pragma once

#include "sentry/trace/shapes.h"

struct detail {
	const struct shape *shape; /* NULL if the kind says it all */
	enum {
		DETAIL_REGISTER,      /* the argument is the value */
		DETAIL_ONE,           /* it points to the value */
		DETAIL_SIZED_BY_NEXT, /* the same, and the next argument is its size */
		DETAIL_PAIR,          /* it points to an array of two */
		DETAIL_COUNTED_BY_NEXT,
		DETAIL_COUNTED_BY_RESULT,
	} extent;
	bool is_output; /* it is shown as the call left it, if that succeeded */
};

/* Any number and any index below SYSCALL_ARGS has one. */
const struct detail *detail_find(uint32_t number, unsigned index);
