/*
 * Extras are answers that came unasked, with the reply to something else. They wait under their
 * file, unparsed, until a question wants one. The daemon hears how many were of use, and looks
 * ahead only for as long as that pays.
 */
#pragma once

#include "client/src/file/source.h"

/* What to say in an ask about this file. */
struct appetite extras_appetite(struct source *source, enum appetite_kind kind);
/* Takes what follows the answers in a reply, if anything does. */
void extras_keep(struct source *source, struct cursor *reply);

bool extras_exist(struct source *source);
/* Takes one out. Returns a reference, for as long as which `body` lasts, or NULL. */
struct node *extra_take(struct source *source, struct bytes question, struct bytes *body);
