/* A loop over a TAILQ that declares its variable. The body may remove the current item. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro declares its first argument */
#define FOREACH(item, head, field)                                                                 \
    for (__typeof__(*TAILQ_FIRST(head)) *item = TAILQ_FIRST(head), *item##_next;                   \
         item && (item##_next = TAILQ_NEXT(item, field), true); item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
