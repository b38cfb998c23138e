/* Reads of one large dataset: whole, in slices, and at points. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/files.h"
#include "tests/bench/support.h"
#include "tests/bench/ways.h"

#define DATASET "data"
#define BULK_VALUES (GIB / sizeof(double))
#define N_POINTS 100000
#define N_FRAMES 256
#define SCAN_SIDE 1024
#define GZIP_SIDE 512
#define N_SAMPLED_FRAMES 16
#define N_LARGE_FRAMES 16
#define LARGE_SIDE 2560
#define WINDOW_SIDE 256
#define TINY_VALUES 400001
#define MORE_TINY_VALUES 4000001
#define MEAN_PHOTONS 100

static hid_t chunked(int rank, const hsize_t *chunk_shape)
{
    hid_t creation = must_hdf5(H5Pcreate(H5P_DATASET_CREATE));
    must_hdf5(H5Pset_chunk(creation, rank, chunk_shape));
    return creation;
}

static void write_bulk(hid_t file, size_t number)
{
    (void)number;
    write_noise(file, DATASET, H5C_FLOAT64, 1, (hsize_t[]){BULK_VALUES}, H5P_DEFAULT);
}

static const hsize_t scan_shape[] = {N_FRAMES, SCAN_SIDE, SCAN_SIDE};

static void write_scan(hid_t file, size_t number)
{
    (void)number;
    write_noise(file, DATASET, H5C_UINT16, 3, scan_shape, H5P_DEFAULT);
}

static void write_chunked_scan(hid_t file, size_t number)
{
    (void)number;
    write_noise(file, DATASET, H5C_UINT16, 3, scan_shape,
                chunked(3, (hsize_t[]){1, SCAN_SIDE, SCAN_SIDE}));
}

static void fill_with_photons(void *values, size_t size)
{
    static uint16_t samples[UINT16_MAX + 1];
    static bool drawn;
    for (size_t i = 0; !drawn && i < LENGTH(samples); i++) {
        double product = drand48();
        for (; product > exp(-MEAN_PHOTONS); samples[i]++)
            product *= drand48();
    }
    drawn = true;
    fill_with_noise(values, size);
    uint16_t *counts = values;
    for (size_t i = 0; i < size / sizeof *counts; i++)
        counts[i] = samples[counts[i]];
}

static void write_compressed(hid_t file, hsize_t n_frames, hsize_t side)
{
    hid_t creation = chunked(3, (hsize_t[]){1, side, side});
    must_hdf5(H5Pset_shuffle(creation));
    must_hdf5(H5Pset_deflate(creation, 4));
    write_dataset(file, DATASET, H5C_UINT16, 3, (hsize_t[]){n_frames, side, side}, creation,
                  fill_with_photons);
}

static void write_gzip(hid_t file, size_t number)
{
    (void)number;
    write_compressed(file, N_FRAMES, GZIP_SIDE);
}

static void write_large_frames(hid_t file, size_t number)
{
    (void)number;
    write_compressed(file, N_LARGE_FRAMES, LARGE_SIDE);
}

static void write_tiny(hid_t file, size_t number)
{
    (void)number;
    write_noise(file, DATASET, H5C_FLOAT64, 1, (hsize_t[]){TINY_VALUES},
                chunked(1, (hsize_t[]){1}));
}

static void write_more_tiny(hid_t file, size_t number)
{
    (void)number;
    write_noise(file, DATASET, H5C_FLOAT64, 1, (hsize_t[]){MORE_TINY_VALUES},
                chunked(1, (hsize_t[]){1}));
}

static const struct file_kind bulk = {"bulk", write_bulk}, scan = {"scan", write_scan},
                              chunked_scan = {"chunked-scan", write_chunked_scan},
                              gzip = {"gzip", write_gzip},
                              large_frames = {"frames", write_large_frames},
                              tiny = {"tiny", write_tiny}, more_tiny = {"tiny-4m", write_more_tiny};

static struct read draw_doubles(const struct job *job, size_t round, size_t index)
{
    (void)round, (void)index;
    size_t n = job->files == &bulk   ? BULK_VALUES
               : job->files == &tiny ? TINY_VALUES
                                     : MORE_TINY_VALUES;
    return (struct read){0, DATASET, H5C_FLOAT64, .size = n * sizeof(double)};
}

static struct read draw_points(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    uint64_t *points = must_allocate(N_POINTS, sizeof *points);
    for (size_t i = 0; i < N_POINTS; i++)
        points[i] = lrand48() % BULK_VALUES;
    return (struct read){.dataset = DATASET,
                         .type = H5C_FLOAT64,
                         .size = N_POINTS * sizeof(double),
                         .rank = 1,
                         .points = points,
                         .n_points = N_POINTS};
}

static struct read pixels(uint64_t frame, uint64_t row, uint64_t column, uint64_t n_frames,
                          uint64_t n_rows, uint64_t n_columns)
{
    return (struct read){.dataset = DATASET,
                         .type = H5C_UINT16,
                         .size = n_frames * n_rows * n_columns * sizeof(uint16_t),
                         .rank = 3,
                         .start = {frame, row, column},
                         .count = {n_frames, n_rows, n_columns}};
}

static struct read draw_sinogram(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    return pixels(0, lrand48() % SCAN_SIDE, 0, N_FRAMES, 1, SCAN_SIDE);
}

static struct read draw_all_frames(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    return pixels(0, 0, 0, N_FRAMES, GZIP_SIDE, GZIP_SIDE);
}

static struct read draw_next_row(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round;
    return pixels(index / GZIP_SIDE, index % GZIP_SIDE, 0, 1, 1, GZIP_SIDE);
}

static struct read draw_sample(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    uint64_t frame = lrand48() % N_SAMPLED_FRAMES;
    return pixels(frame, lrand48() % GZIP_SIDE, 0, 1, 1, GZIP_SIDE);
}

static struct read draw_large_frame(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round;
    return pixels(index, 0, 0, 1, LARGE_SIDE, LARGE_SIDE);
}

static struct read draw_window(const struct job *job, size_t round, size_t index)
{
    (void)round;
    uint64_t row = lrand48() % (LARGE_SIDE - WINDOW_SIDE);
    uint64_t column = lrand48() % (LARGE_SIDE - WINDOW_SIDE);
    return pixels(index * N_LARGE_FRAMES / job->reads_per_round, row, column, 1, WINDOW_SIDE,
                  WINDOW_SIDE);
}

/* The first round pays for the mapping and its page faults. */
static void load_through_view(const struct run *run, const struct read *read)
{
    static h5c_view *view;
    if (!view)
        must_h5c(h5c_map(run->client, run->paths[0], DATASET, 0, H5C_ALL_ROWS, &view));
    const char *data = view->data;
    char *out = run->out;
    for (size_t i = 0; i < read->n_points; i++)
        memcpy(out + i * sizeof(double), data + read->points[i] * sizeof(double), sizeof(double));
    if (!h5c_view_is_current(view))
        must_h5c(H5C_ERR_CHANGED);
}

static hid_t held_dataset;

static void hold_dataset(const struct run *run)
{
    held_dataset = open_first_dataset(run);
}

static void read_in_slabs(const struct run *run, const struct read *read)
{
    hid_t space = must_hdf5(H5Dget_space(held_dataset));
    hsize_t n = read->size / sizeof(double);
    for (hsize_t first = 0; first < n; first += CHUNKS_PER_CALL) {
        hsize_t count = MIN(CHUNKS_PER_CALL, n - first);
        must_hdf5(H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &count, NULL));
        must_hdf5(H5Dread(held_dataset, H5T_NATIVE_DOUBLE, space, space, H5P_DEFAULT, run->out));
    }
    H5Sclose(space);
}

static const struct way h5c_mapped = {"h5c_map", .uses_daemon = true,
                                      .read_round = load_through_view};
static const struct way hdf5_in_slabs = {"in slabs, caches tuned", .is_tuned = true,
                                         .prepare = hold_dataset, .read_round = read_in_slabs};

#define USUAL_WAYS .ways = {&hdf5_datasets_held, &hdf5_tuned, &h5c_singly}
#define SINOGRAM .draw = draw_sinogram, .n_rounds = MAX_ROUNDS, USUAL_WAYS
/* No chunk is needed twice in one pass, so a larger cache would only hold the answer. */
#define GZIP .files = &gzip, .draw = draw_all_frames, USUAL_WAYS
#define TINY .draw = draw_doubles, .tuning.metadata_cache_bytes = 128 * MIB

const struct job array_jobs[] = {
    {"points", "100,000 random elements of a contiguous 1 GiB dataset", .files = &bulk,
     .draw = draw_points, .ways = {&hdf5_datasets_held, &hdf5_tuned, &h5c_singly, &h5c_mapped},
     .targets = {{&h5c_singly, WARM, 15, NULL}, {&h5c_mapped, WARM, 200, NULL}}},
    {"sinogram", "[:, i, :] of 256 x 1024 x 1024 uint16, contiguous", .files = &scan, SINOGRAM,
     .targets = {{&h5c_singly, WARM, 4, NULL}}},
    {"sinogram-chunked", "the same, in uncompressed chunks of one frame", .files = &chunked_scan,
     SINOGRAM, .targets = {{&h5c_singly, WARM, 2.5, NULL}}},
    {"gzip", "128 MiB of Poisson frames with shuffle and deflate, on two cores", GZIP,
     .n_processors = 2, .targets = {{&h5c_singly, FRESH, 25, NULL}, {&h5c_singly, COLD, 3, NULL}}},
    {"gzip-1", "the same, on one core", GZIP, .n_processors = 1,
     .targets = {{&h5c_singly, COLD, 1.8, NULL}}},
    {"rows", "96 of those frames, row by row", .files = &gzip, .draw = draw_next_row,
     .reads_per_round = 96 * GZIP_SIDE, USUAL_WAYS, .tuning.chunk_cache_bytes = 32 * MIB,
     .targets = {{&h5c_singly, WARM, 1, NULL},
                 {&h5c_singly, FRESH, 1, NULL},
                 {&h5c_singly, COLD, 1, NULL}}},
    {"loader", "512 random rows of 16 of those frames, as a DataLoader's batch", .files = &gzip,
     .draw = draw_sample, .reads_per_round = 512, .tuning.chunk_cache_bytes = 32 * MIB,
     .ways = {&hdf5_datasets_held, &hdf5_tuned, &h5c_singly, &h5c_batched},
     .targets = {BATCH_BEATS_LOOP}},
    {"tiny", "400,001 doubles in chunks of one", .files = &tiny, TINY,
     .ways = {&hdf5_datasets_held, &hdf5_in_slabs, &h5c_singly},
     .targets = {{&h5c_singly, WARM, 100, NULL}, {&h5c_singly, COLD, 5, NULL}},
     .most_reader_growth = 64 * MIB, .most_daemon_growth = 64 * MIB},
    {"bulk", "1 GiB, contiguous, on two cores", .files = &bulk, .draw = draw_doubles, USUAL_WAYS,
     .n_processors = 2, .most_reader_growth = 64 * MIB,
     .targets = {{&h5c_singly, WARM, 1.3, NULL},
                 {&h5c_singly, FRESH, 1.3, NULL},
                 {&h5c_singly, COLD, 1.3, NULL}}},

    {"tiny-4m", "4 million chunks of one double; libhdf5 reads slabs, or it would need 15 GiB",
     .is_cliff = true, .files = &more_tiny, TINY, .ways = {&hdf5_in_slabs, &h5c_singly},
     .most_reader_growth = 256 * MIB, .most_daemon_growth = GIB},
    {"frames", "16 compressed frames of 2560 x 2560, one by one", .is_cliff = true,
     .files = &large_frames, .draw = draw_large_frame, .reads_per_round = N_LARGE_FRAMES,
     USUAL_WAYS},
    {"frames-windows", "4 windows of 256 x 256 into each of those", .is_cliff = true,
     .files = &large_frames, .draw = draw_window, .reads_per_round = 4 * N_LARGE_FRAMES, USUAL_WAYS,
     .tuning.chunk_cache_bytes = 32 * MIB},
    {"sinogram-disk", "a sinogram that is not in the page cache", .is_cliff = true, .files = &scan,
     SINOGRAM, .drops_page_cache = true, .skips[WARM] = true},
    {"bulk-disk", "1 GiB that is not in the page cache", .is_cliff = true, .files = &bulk,
     .draw = draw_doubles, USUAL_WAYS, .drops_page_cache = true, .skips[WARM] = true},
    {0},
};
