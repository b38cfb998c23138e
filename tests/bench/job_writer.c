/* An acquisition loop that appends frames: alone, and to a file that the daemon and a reader hold.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/files.h"
#include "tests/bench/support.h"
#include "tests/bench/ways.h"

#define DATASET "frames"
#define SIDE 512
#define FRAMES_PER_ROUND 128

static const hsize_t frame_shape[] = {1, SIDE, SIDE};
static uint16_t frame[SIDE][SIDE];
static char *path;
static hid_t file, dataset, frame_space;
static hsize_t n_frames;

/* The files that are written are new for each run. This one only says where. */
static void write_nothing(hid_t empty, size_t number)
{
    (void)empty, (void)number;
}

static struct read draw(const struct job *job, size_t round, size_t index)
{
    (void)job, (void)round, (void)index;
    return (struct read){.dataset = DATASET, .size = sizeof frame};
}

static void append(bool as_chunk)
{
    hsize_t corner[] = {n_frames++, 0, 0};
    must_hdf5(H5Dset_extent(dataset, (hsize_t[]){n_frames, SIDE, SIDE}));
    if (as_chunk) {
        must_hdf5(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner, sizeof frame, frame));
        return;
    }
    hid_t space = must_hdf5(H5Dget_space(dataset));
    must_hdf5(H5Sselect_hyperslab(space, H5S_SELECT_SET, corner, NULL, frame_shape, NULL));
    must_hdf5(H5Dwrite(dataset, H5T_NATIVE_UINT16, frame_space, space, H5P_DEFAULT, frame));
    H5Sclose(space);
}

static void close_file(void)
{
    must_hdf5(H5Dclose(dataset));
    must_hdf5(H5Fclose(file));
}

static void create_with_one_frame(void)
{
    file = must_hdf5(H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    hid_t creation = must_hdf5(H5Pcreate(H5P_DATASET_CREATE));
    must_hdf5(H5Pset_chunk(creation, 3, frame_shape));
    hid_t space = H5Screate_simple(3, frame_shape, (hsize_t[]){H5S_UNLIMITED, SIDE, SIDE});
    dataset = must_hdf5(
        H5Dcreate2(file, DATASET, H5T_NATIVE_UINT16, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    append(false);
    close_file();
}

static void check_last_frame(const struct run *run)
{
    h5c_request request = request_for(run, run->reads);
    request.file = path;
    request.rank = 3;
    request.start = (uint64_t[]){n_frames - 1, 0, 0};
    must_h5c(h5c_read(run->client, &request));
    if (memcmp(run->out, frame, sizeof frame) != 0)
        errx(EXIT_FAILURE, "the last frame was read wrongly");
}

static void prepare(const struct run *run)
{
    path = must_format("%s.scratch", run->paths[0]);
    frame_space = must_hdf5(H5Screate_simple(3, frame_shape, NULL));
    fill_with_noise(frame, sizeof frame);
    create_with_one_frame();
    if (run->client) {
        await_settled(path); /* or nobody would hold it */
        check_last_frame(run);
    }
    file = must_hdf5(H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT));
    dataset = must_hdf5(H5Dopen2(file, DATASET, H5P_DEFAULT));
}

static void write_frames(const struct run *run, const struct read *read)
{
    (void)run, (void)read;
    for (size_t i = 0; i < FRAMES_PER_ROUND; i++)
        append(false);
}

static void write_chunks(const struct run *run, const struct read *read)
{
    (void)run, (void)read;
    for (size_t i = 0; i < FRAMES_PER_ROUND; i++)
        append(true);
}

static void finish(const struct run *run)
{
    close_file();
    if (run->client)
        check_last_frame(run);
    unlink(path);
}

#define WRITING(loop) .prepare = prepare, .read_round = (loop), .finish = finish

static const struct file_kind files = {"writer", write_nothing};
static const struct way frames_alone = {"alone", WRITING(write_frames)};
static const struct way chunks_alone = {"alone", WRITING(write_chunks)};
static const struct way frames_held = {"H5Dwrite", .uses_daemon = true, WRITING(write_frames)};
static const struct way chunks_held = {"H5Dwrite_chunk", .uses_daemon = true,
                                       WRITING(write_chunks)};

#define WRITER(alone, held)                                                                        \
    .files = &files, .draw = draw, .ways = {&(alone), &(held)},                                    \
    .skips = {[COLD] = true, [FRESH] = true}, .targets = {{&(held), WARM, 0.95, NULL}}

const struct job writer_jobs[] = {
    {"writer", "appending 128 frames of 512 KiB to a file that we hold, against doing so alone",
     WRITER(frames_alone, frames_held)},
    {"writer-chunks", "the same, by H5Dwrite_chunk", WRITER(chunks_alone, chunks_held)},
    {0},
};
