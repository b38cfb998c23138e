#include "tests/bench/ways.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/bench/support.h"

#define CHUNK_CACHE_SLOTS 10007

static hid_t *held_files, *held_datasets;
static int *held_fds;
static off_t *offsets;
static h5c_request *batch;

static void tune(hid_t access, const struct tuning *tuning)
{
    if (!tuning->keeps_sieve)
        must_hdf5(H5Pset_sieve_buf_size(access, 0));
    size_t n_slots = tuning->chunk_cache_bytes ? CHUNK_CACHE_SLOTS : 0;
    must_hdf5(H5Pset_cache(access, 0, n_slots, tuning->chunk_cache_bytes, 0));
    if (!tuning->metadata_cache_bytes)
        return;
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    must_hdf5(H5Pget_mdc_config(access, &config));
    config.set_initial_size = true;
    config.initial_size = config.min_size = config.max_size = tuning->metadata_cache_bytes;
    must_hdf5(H5Pset_mdc_config(access, &config));
}

static hid_t open_file(const struct run *run, size_t number)
{
    if (!run->way->is_tuned)
        return must_hdf5(H5Fopen(run->paths[number], H5F_ACC_RDONLY, H5P_DEFAULT));
    hid_t access = must_hdf5(H5Pcreate(H5P_FILE_ACCESS));
    tune(access, &run->job->tuning);
    hid_t file = must_hdf5(H5Fopen(run->paths[number], H5F_ACC_RDONLY, access));
    H5Pclose(access);
    return file;
}

static hid_t open_dataset(hid_t file, const struct read *read)
{
    return must_hdf5(H5Dopen2(file, read->dataset, H5P_DEFAULT));
}

hid_t open_first_dataset(const struct run *run)
{
    return open_dataset(open_file(run, run->reads->file), run->reads);
}

static void read_dataset(const struct run *run, hid_t dataset, const struct read *read)
{
    hid_t type = hdf5_type(read->type);
    char *out = run->out + read->offset;
    if (read->rank == 0) {
        must_hdf5(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
        return;
    }
    const hsize_t *count = (const hsize_t *)read->count;
    hid_t memory, space = must_hdf5(H5Dget_space(dataset));
    if (read->points) {
        memory = H5Screate_simple(1, (hsize_t[]){read->n_points}, NULL);
        must_hdf5(H5Sselect_elements(space, H5S_SELECT_SET, read->n_points,
                                     (const hsize_t *)read->points));
    } else {
        memory = H5Screate_simple(read->rank, count, NULL);
        must_hdf5(H5Sselect_hyperslab(space, H5S_SELECT_SET, (const hsize_t *)read->start, NULL,
                                      count, NULL));
    }
    must_hdf5(H5Dread(dataset, type, must_hdf5(memory), space, H5P_DEFAULT, out));
    H5Sclose(memory);
    H5Sclose(space);
}

static void read_by_name(const struct run *run, hid_t file, const struct read *read)
{
    hid_t dataset = open_dataset(file, read);
    read_dataset(run, dataset, read);
    H5Dclose(dataset);
}

static void read_reopening(const struct run *run, const struct read *reads)
{
    for (size_t i = 0; i < run->job->reads_per_round; i++) {
        hid_t file = open_file(run, reads[i].file);
        read_by_name(run, file, &reads[i]);
        H5Fclose(file);
    }
}

static void make_room_for_files(const struct run *run)
{
    held_files = must_allocate(run->job->n_files, sizeof *held_files);
}

static hid_t held_file(const struct run *run, size_t number)
{
    if (!held_files[number])
        held_files[number] = open_file(run, number);
    return held_files[number];
}

static void hold_files(const struct run *run)
{
    make_room_for_files(run);
    for (size_t i = 0; i < run->job->n_files; i++)
        held_file(run, i);
}

static void read_held_files(const struct run *run, const struct read *reads)
{
    for (size_t i = 0; i < run->job->reads_per_round; i++)
        read_by_name(run, held_file(run, reads[i].file), &reads[i]);
}

/* A small one then keeps its bytes in its sieve buffer, and never looks at the file again. */
static void hold_datasets(const struct run *run)
{
    hold_files(run);
    size_t n_reads = run->job->n_rounds * run->job->reads_per_round;
    held_datasets = must_allocate(n_reads, sizeof *held_datasets);
    for (size_t i = 0; i < n_reads; i++) {
        const struct read *read = &run->reads[i];
        bool same =
            i > 0 && read->file == read[-1].file && strcmp(read->dataset, read[-1].dataset) == 0;
        held_datasets[i] = same ? held_datasets[i - 1] : open_dataset(held_files[read->file], read);
    }
}

static void read_held_datasets(const struct run *run, const struct read *reads)
{
    for (size_t i = 0; i < run->job->reads_per_round; i++)
        read_dataset(run, held_datasets[&reads[i] - run->reads], &reads[i]);
}

static void find_offsets(const struct run *run)
{
    size_t n_reads = run->job->n_rounds * run->job->reads_per_round;
    offsets = must_allocate(n_reads, sizeof *offsets);
    held_fds = must_allocate(run->job->n_files, sizeof *held_fds);
    for (size_t i = 0; i < n_reads; i++) {
        hid_t file = open_file(run, run->reads[i].file),
              dataset = open_dataset(file, &run->reads[i]);
        offsets[i] = (off_t)H5Dget_offset(dataset);
        H5Dclose(dataset);
        H5Fclose(file);
    }
}

/* The least that gives the bytes and proves them fresh. A file's first read also opens it. */
static void read_by_pread(const struct run *run, const struct read *reads)
{
    for (const struct read *read = reads; read < reads + run->job->reads_per_round; read++) {
        const char *path = run->paths[read->file];
        int *fd = &held_fds[read->file];
        struct stat status;
        if ((!*fd && ((*fd = open(path, O_RDONLY)) < 0 || fstat(*fd, &status))) ||
            pread(*fd, run->out + read->offset, read->size, offsets[read - run->reads]) < 0 ||
            stat(path, &status))
            err(EXIT_FAILURE, "%s", path);
    }
}

h5c_request request_for(const struct run *run, const struct read *read)
{
    bool is_box = read->rank > 0 && !read->points;
    return (h5c_request){
        .file = run->paths[read->file],
        .dataset = read->dataset,
        .type = read->type,
        .rank = read->rank,
        .start = is_box ? read->start : NULL,
        .count = is_box ? read->count : NULL,
        .points = read->points,
        .n_points = read->n_points,
        .buffer = run->out + read->offset,
        .buffer_size = read->size,
    };
}

static void read_singly(const struct run *run, const struct read *reads)
{
    for (size_t i = 0; i < run->job->reads_per_round; i++) {
        h5c_request request = request_for(run, &reads[i]);
        must_h5c(h5c_read(run->client, &request));
        h5c_release(&request);
    }
}

static void read_prefetching(const struct run *run, const struct read *reads)
{
    size_t n = run->job->reads_per_round;
    const char **files = must_allocate(2 * n, sizeof *files), **datasets = files + n;
    for (size_t i = 0; i < n; i++) {
        files[i] = run->paths[reads[i].file];
        datasets[i] = reads[i].dataset;
    }
    must_h5c(h5c_prefetch(run->client, files, datasets, n));
    free(files);
    read_singly(run, reads);
}

static void make_room_for_batch(const struct run *run)
{
    batch = must_allocate(run->job->reads_per_round, sizeof *batch);
}

static void read_batched(const struct run *run, const struct read *reads)
{
    size_t n = run->job->reads_per_round;
    for (size_t i = 0; i < n; i++)
        batch[i] = request_for(run, &reads[i]);
    must_h5c(h5c_read_many(run->client, batch, n));
    for (size_t i = 0; i < n; i++)
        h5c_release(&batch[i]);
}

const struct way hdf5_reopening = {"reopening", .keeps_nothing = true,
                                   .read_round = read_reopening};
const struct way hdf5_keeping_files = {"files kept", .prepare = make_room_for_files,
                                       .read_round = read_held_files};
const struct way hdf5_files_held = {"files held", .prepare = hold_files,
                                    .read_round = read_held_files};
const struct way hdf5_datasets_held = {"datasets held", .prepare = hold_datasets,
                                       .read_round = read_held_datasets};
const struct way hdf5_tuned = {"datasets held, caches tuned", .is_tuned = true,
                               .prepare = hold_datasets, .read_round = read_held_datasets};
const struct way floor_by_pread = {"the floor", .is_floor = true, .prepare = find_offsets,
                                   .read_round = read_by_pread};
const struct way h5c_singly = {"h5c_read", .uses_daemon = true, .read_round = read_singly};
const struct way h5c_batched = {"h5c_read_many", .uses_daemon = true,
                                .prepare = make_room_for_batch, .read_round = read_batched};
const struct way h5c_prefetching = {"h5c_prefetch", .uses_daemon = true, .is_only_cold = true,
                                    .read_round = read_prefetching};
