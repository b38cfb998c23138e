#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/table.h"

#define SEEDS_OPTION "--seeds="

static const char separator[4] = "\xc1==\xc1"; /* msgpack never uses 0xc1 */
static const char *seed_folder;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((visibility("default"))) const char *__asan_default_options(void);

/* Inputs may claim gigabytes within the stated limits. They meet a machine that has less. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=64";
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (int i = 1; i < *argc; i++)
        if (strncmp((*argv)[i], SEEDS_OPTION, strlen(SEEDS_OPTION)) == 0)
            seed_folder = (*argv)[i] + strlen(SEEDS_OPTION);
    if (seed_folder)
        seeds_write();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct bytes){(const char *)data, size});
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

struct bytes take_part(struct bytes *input)
{
    const char *end = memmem(input->data, input->size, separator, sizeof separator);
    struct bytes part = {input->data, end ? (size_t)(end - input->data) : input->size};
    size_t taken = part.size + (end ? sizeof separator : 0);
    *input = (struct bytes){input->data + taken, input->size - taken};
    return part;
}

void end_part(struct buffer *seed)
{
    buffer_append(seed, separator, sizeof separator);
}

uint8_t take_byte(struct bytes *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return (uint8_t)*input->data++;
}

void seed_save(struct buffer *seed)
{
    static unsigned n_seeds;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%03u", seed_folder, n_seeds++);
    FILE *file = fopen(path, "w");
    CHECK(file && !seed->failed);
    CHECK(fwrite(seed->data, 1, seed->size, file) == seed->size);
    CHECK(fclose(file) == 0);
    buffer_deinit(seed);
}

struct bytes copy_exactly(struct bytes bytes)
{
    char *copy = malloc(MAX(bytes.size, 1));
    CHECK(copy);
    return (struct bytes){bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size};
}

void copy_free(struct bytes *copy)
{
    free((void *)copy->data);
    *copy = (struct bytes){0};
}

void touch(const void *data, size_t size)
{
    if (size > 0)
        hash_bytes(data, size);
}

void touch_text(const char *text)
{
    if (text)
        touch(text, strlen(text) + 1);
}
