#include "proto/rpc/reasons.h"

#define ROW(what, cause, counter, index, phrase)                                                   \
    {counter, #what, #cause, #what "_for_" #cause, phrase},

const struct reason reasons[] = {FIGURES(NO_ROW, NO_ROW, ROW){0}};

const struct reason *reason_of(unsigned counter)
{
    const struct reason *reason = reasons;
    while (reason->what && reason->counter != counter)
        reason++;
    return reason->what ? reason : NULL;
}
