#include "tests/sweep/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/base.h"

#define MAIN "data/main.h5"
#define SHORT 4096
#define LONG (1 << 21)
#define CHUNK 512
#define N_MEMBERS 160
#define N_POINTS 200

void scenario_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s (last error: %s)\n", file, line, condition,
            h5c_last_error());
    _exit(EXIT_FAILURE);
}

int checked(int status, const char *message)
{
    REQUIRE(status <= H5C_OK && strcmp(h5c_strerror(status), h5c_strerror(INT_MAX)) != 0);
    REQUIRE(status == H5C_OK || (message && *message));
    return status;
}

static int concluded(int status)
{
    return checked(status, h5c_last_error());
}

static h5c_request request_for(const struct step *step)
{
    return (h5c_request){.file = step->file ? step->file : MAIN,
                         .dataset = step->dataset,
                         .attribute = step->attribute,
                         .flags = step->flags,
                         .rank = 1,
                         .stride = step->stride ? &step->stride : NULL};
}

static int64_t element(const h5c_request *request, size_t i)
{
    if (request->datatype->type_class == H5C_CLASS_STRING)
        return strtol(((const char *const *)request->buffer)[i], NULL, 10);
    if (request->result_type == H5C_FLOAT64)
        return (int64_t)((const double *)request->buffer)[i];
    REQUIRE(request->result_type == H5C_INT32);
    return ((const int32_t *)request->buffer)[i];
}

/* Checks and releases a request that has been read. */
static int finish(h5c_request *request, const struct step *step)
{
    int status = checked(request->status, request->message);
    const uint64_t *picked = request->points ? request->points : request->indices;
    REQUIRE(status || request->size == step->count * request->datatype->size);
    for (size_t i = 0; status == H5C_OK && i < step->count; i++)
        REQUIRE(element(request, i) == (int64_t)(picked ? picked[i] : i * MAX(step->stride, 1)));
    h5c_release(request);
    return status;
}

static int read_one(h5c_client *client, h5c_request *request, const struct step *step)
{
    int status = concluded(h5c_read(client, request));
    REQUIRE(finish(request, step) == status);
    return status;
}

static int read_slab(h5c_client *client, const struct step *step)
{
    h5c_request request = request_for(step);
    return read_one(client, &request, step);
}

static int read_converted(h5c_client *client, const struct step *step)
{
    h5c_request request = request_for(step);
    request.type = H5C_FLOAT64;
    return read_one(client, &request, step);
}

/* Out of order, and on average `stride` apart. */
static int read_picked(h5c_client *client, const struct step *step, bool as_points)
{
    uint64_t picked[N_POINTS];
    for (size_t i = 0; i < N_POINTS; i++)
        picked[i] = i * 77 % N_POINTS * step->stride + i % 3;
    h5c_request request = request_for(step);
    request.stride = NULL;
    *(as_points ? &request.points : &request.indices) = picked;
    *(as_points ? &request.n_points : &request.n_indices) = N_POINTS;
    return read_one(client, &request, step);
}

static int read_points(h5c_client *client, const struct step *step)
{
    return read_picked(client, step, true);
}

static int read_indices(h5c_client *client, const struct step *step)
{
    return read_picked(client, step, false);
}

static int read_many(h5c_client *client, const struct step *const *parts, size_t n)
{
    h5c_request requests[N_MEMBERS];
    for (size_t i = 0; i < n; i++)
        requests[i] = request_for(parts[i]);
    int status = concluded(h5c_read_many(client, requests, n)), first = H5C_OK;
    for (size_t i = 0; i < n; i++) {
        int own = finish(&requests[i], parts[i]);
        first = first ? first : own;
    }
    REQUIRE(status == first);
    return status;
}

static int read_mixed_batch(h5c_client *client, const struct step *step)
{
    const struct step *parts[N_MEMBERS];
    size_t n = 0;
    for (const struct step *other = steps; other < step; other++)
        if (other->run == read_slab && other->count <= SHORT && !other->expected)
            parts[n++] = other;
    return read_many(client, parts, n);
}

static int read_members(h5c_client *client, const struct step *step)
{
    char names[N_MEMBERS][16];
    struct step members[N_MEMBERS];
    const struct step *parts[N_MEMBERS];
    for (int i = 0; i < N_MEMBERS; i++) {
        snprintf(names[i], sizeof names[i], "group/%03d", i);
        members[i] = (struct step){.dataset = names[i], .count = step->count};
        parts[i] = &members[i];
    }
    return read_many(client, parts, N_MEMBERS);
}

static void require_indices(const void *data, size_t size, uint64_t first, uint64_t count)
{
    REQUIRE(size == count * sizeof(int32_t));
    for (size_t i = 0; i < count; i++)
        REQUIRE(memcmp((const char *)data + 4 * i, &(int32_t){(int32_t)(first + i)}, 4) == 0);
}

static int read_raw_chunk(h5c_client *client, const struct step *step)
{
    h5c_request request = request_for(step);
    request.start = &step->count;
    int status = concluded(h5c_read(client, &request));
    if (status == H5C_OK)
        require_indices(request.buffer, request.size, step->count, step->count);
    h5c_release(&request);
    return status;
}

static int map(h5c_client *client, const struct step *step)
{
    h5c_view *view;
    int status = concluded(h5c_map(client, MAIN, step->dataset, 5, step->count, &view));
    if (status == H5C_OK) {
        require_indices(view->data, view->size, 5, step->count);
        h5c_view_is_current(view); /* in doubt it may say no */
    }
    h5c_unmap(view);
    return status;
}

static int read_pinned(h5c_client *client, const struct step *step)
{
    h5c_file *file;
    int status = concluded(h5c_open(client, MAIN, H5C_LOCK, &file));
    if (status)
        return status;
    struct step by_pin = *step;
    by_pin.file = h5c_file_name(file);
    status = read_slab(client, &by_pin);
    h5c_close(file);
    return status;
}

static int describe(h5c_client *client, const struct step *step)
{
    h5c_info *info;
    int status = concluded(step->attribute ? h5c_describe_attribute(client, MAIN, step->dataset,
                                                                    step->attribute, &info)
                                           : h5c_describe(client, MAIN, step->dataset, &info));
    REQUIRE(status || (info->rank == 1 && info->shape[0] == step->count));
    REQUIRE(status || (info->datatype->size >= sizeof(int32_t) && *info->file && *info->name));
    h5c_info_free(info);
    return status;
}

static int list(h5c_client *client, const struct step *step)
{
    h5c_listing *listing;
    const h5c_entry *entry;
    int status = concluded(h5c_list(client, MAIN, step->dataset, H5C_BY_NAME, &listing));
    for (long i = 0; status == H5C_OK && i <= N_MEMBERS; i++) {
        status = concluded(h5c_list_next(listing, &entry));
        REQUIRE(status || (i == N_MEMBERS ? !entry : entry && strtol(entry->name, NULL, 10) == i));
    }
    h5c_listing_free(listing);
    return status;
}

const struct step steps[] = {
    {"contiguous", read_slab, .dataset = "plain", .count = SHORT},
    {"converted", read_converted, .dataset = "big_endian", .count = SHORT},
    {"strided", read_slab, .dataset = "long", .count = LONG / 8192, .stride = 8192},
    {"scattered", read_points, .dataset = "long", .count = N_POINTS, .stride = 10000},
    {"threaded", read_slab, .dataset = "long", .count = LONG},
    {"chunked", read_slab, .dataset = "chunked", .count = SHORT},
    {"deflate", read_slab, .dataset = "deflate", .count = SHORT},
    {"deflate-points", read_points, .dataset = "deflate", .count = N_POINTS, .stride = 9},
    {"deflate-indices", read_indices, .dataset = "deflate", .count = N_POINTS, .stride = 9},
    {"deflate-threaded", read_slab, .dataset = "long_deflate", .count = LONG / 8},
    {"lzf", read_slab, .dataset = "lzf", .count = SHORT},
    {"zstd", read_slab, .dataset = "zstd", .count = SHORT},
    {"bitshuffle", read_slab, .dataset = "bitshuffle", .count = SHORT},
    {"served", read_slab, .dataset = "deflate", .flags = H5C_SERVED, .count = SHORT},
    {"served-points", read_points, .dataset = "deflate", .flags = H5C_SERVED, .count = N_POINTS,
     .stride = 9},
    {"served-segment", read_slab, .dataset = "long_deflate", .flags = H5C_SERVED,
     .count = LONG / 8},
    {"strings", read_slab, .dataset = "strings", .count = SHORT},
    {"attribute", read_slab, .dataset = "plain", .attribute = "numbers", .count = 64},
    {"attribute-strings", read_slab, .dataset = "plain", .attribute = "strings", .count = 64},
    {"link", read_slab, .dataset = "link", .count = SHORT},
    {"virtual", read_slab, .dataset = "virtual", .count = SHORT},
    {"virtual-points", read_points, .dataset = "virtual", .count = N_POINTS, .stride = 9},
    {"virtual-growing", read_slab, .dataset = "growing", .count = SHORT},
    {"virtual-filling", read_slab, .dataset = "virtual", .flags = H5C_FILL_MISSING, .count = SHORT},
    {"external", read_slab, .dataset = "external", .count = SHORT},
    {"family", read_slab, "data/family%d.h5", "plain", .count = SHORT},
    {"split", read_slab, "data/split", "plain", .count = SHORT},
    {"missing", read_slab, .dataset = "nothing", .expected = H5C_ERR_NO_DATASET},
    {"batch", read_mixed_batch, .count = 0},
    {"catalog", read_members, .count = 8},
    {"raw-chunk", read_raw_chunk, .dataset = "chunked", .flags = H5C_RAW_CHUNK, .count = CHUNK},
    {"map", map, .dataset = "plain", .count = 2000},
    {"pinned", read_pinned, .dataset = "deflate", .count = SHORT},
    {"pinned-virtual", read_pinned, .dataset = "virtual", .count = SHORT},
    {"describe", describe, .dataset = "deflate", .count = SHORT},
    {"describe-growing", describe, .dataset = "growing", .count = SHORT},
    {"describe-attribute", describe, .dataset = "plain", .attribute = "strings", .count = 64},
    {"list", list, .dataset = "group"},
};
const size_t n_steps = LENGTH(steps);
