/* What the fuzzers share. Given --seeds=FOLDER, each first writes its seeds there. */
#pragma once

#include "proto/wire/encoding.h"

#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Each fuzzer defines these two. */
void fuzz_one(struct bytes input);
void seeds_write(void);

/* An input is parts with a separator between them, so a mutation can resize one alone. */
struct bytes take_part(struct bytes *input);
void end_part(struct buffer *seed);
/* Zero once the input has run out. */
uint8_t take_byte(struct bytes *input);

/* Saves the seed, and frees it. */
void seed_save(struct buffer *seed);

/* A copy in an allocation of its own, past whose end ASan sees every access. */
struct bytes copy_exactly(struct bytes bytes);
void copy_free(struct bytes *copy);
/* Reads every byte, for ASan to judge. */
void touch(const void *data, size_t size);
/* Takes NULL. */
void touch_text(const char *text);
