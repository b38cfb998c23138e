/* Variable-length strings, which only the daemon's libhdf5 can read. */
#include <stdlib.h>
#include <string.h>

#include "tests/bench/support.h"
#include "tests/bench/ways.h"

#define DATASET "strings"
#define N_STRINGS 100000
#define MOST_STRING_BYTES 48

static char *strings[N_STRINGS];
static hid_t held_dataset;

static hid_t string_type(void)
{
    hid_t type = must_hdf5(H5Tcopy(H5T_C_S1));
    must_hdf5(H5Tset_size(type, H5T_VARIABLE));
    return type;
}

static void write_strings(hid_t file, size_t number)
{
    (void)number;
    for (size_t i = 0; i < N_STRINGS; i++)
        strings[i] = must_format("sample-%0*zu", (int)(lrand48() % 32), i);
    hid_t type = string_type(), space = H5Screate_simple(1, (hsize_t[]){N_STRINGS}, NULL);
    hid_t dataset =
        must_hdf5(H5Dcreate2(file, DATASET, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    must_hdf5(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings));
    H5Dclose(dataset);
}

static struct read draw(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    return (struct read){.dataset = DATASET, .size = N_STRINGS * MOST_STRING_BYTES};
}

/* The pointers differ from way to way, so the text is what gets compared. */
static void join_strings(char *out)
{
    for (size_t i = 0; i < N_STRINGS; i++)
        out = mempcpy(out, strings[i], strnlen(strings[i], MOST_STRING_BYTES - 1) + 1);
}

static void hold_dataset(const struct run *run)
{
    held_dataset = open_first_dataset(run);
}

static void read_by_libhdf5(const struct run *run, const struct read *read)
{
    (void)read;
    hid_t type = string_type();
    must_hdf5(H5Dread(held_dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, strings));
    join_strings(run->out);
    for (size_t i = 0; i < N_STRINGS; i++)
        H5free_memory(strings[i]);
    H5Tclose(type);
}

static void read_by_h5c(const struct run *run, const struct read *read)
{
    h5c_request request = request_for(run, read);
    request.buffer = strings;
    request.buffer_size = sizeof strings;
    must_h5c(h5c_read(run->client, &request));
    join_strings(run->out);
    h5c_release(&request);
}

static const struct file_kind files = {"strings", write_strings};
static const struct way held = {"datasets held", .prepare = hold_dataset,
                                .read_round = read_by_libhdf5};
static const struct way tuned = {"datasets held, caches tuned", .is_tuned = true,
                                 .prepare = hold_dataset, .read_round = read_by_libhdf5};
static const struct way ours = {"h5c_read", .uses_daemon = true, .read_round = read_by_h5c};

const struct job string_jobs[] = {
    {"strings", "100,000 variable-length strings", .files = &files, .draw = draw,
     .ways = {&held, &tuned, &ours}, .tuning.metadata_cache_bytes = 64 * MIB,
     .targets = {{&ours, WARM, 0.7, NULL}, {&ours, FRESH, 0.7, NULL}, {&ours, COLD, 0.7, NULL}}},
    {0},
};
