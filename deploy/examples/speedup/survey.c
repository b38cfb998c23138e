#include "survey.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_FILES 2000
#define MAX_SAMPLES_PER_FILE 100
#define MAX_TOTAL_BYTES ((size_t)256 << 20)
#define SECONDS_PER_FILE 10

/* Global, because nftw passes no context. */
static struct survey survey;
static char scratch[MAX_SAMPLE_BYTES];

struct visit {
    const char *path;
    const struct stat *status;
    int n_taken;
};

static bool read_dataset(hid_t dataset, const struct sample *sample, void *buffer)
{
    if (sample->rank == 0)
        return H5Dread(dataset, sample->hdf5_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer) >= 0;
    hsize_t start[H5C_MAX_RANK] = {0}, count[H5C_MAX_RANK];
    for (int axis = 0; axis < sample->rank; axis++)
        count[axis] = sample->count[axis];
    hid_t in_file = H5Dget_space(dataset), in_memory = H5Screate_simple(sample->rank, count, NULL);
    bool done = H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
                H5Dread(dataset, sample->hdf5_type, in_memory, in_file, H5P_DEFAULT, buffer) >= 0;
    H5Sclose(in_memory);
    H5Sclose(in_file);
    return done;
}

/* A writer may have enlarged the dataset since the survey, and H5Dread knows no buffer size. */
static bool fits(hid_t dataset, const struct sample *sample)
{
    hid_t space = H5Dget_space(dataset);
    hssize_t n = H5Sget_simple_extent_npoints(space);
    int rank = H5Sget_simple_extent_ndims(space);
    H5Sclose(space);
    return sample->rank > 0 ? rank == sample->rank
                            : (size_t)n == sample->size / H5Tget_size(sample->hdf5_type);
}

bool read_with_hdf5(const struct sample *sample, void *buffer)
{
    hid_t file = H5Fopen(sample->file, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, sample->dataset, H5P_DEFAULT);
    bool done = dataset >= 0 && fits(dataset, sample) && read_dataset(dataset, sample, buffer);
    H5Dclose(dataset);
    H5Fclose(file);
    return done;
}

static bool choose_type(hid_t dataset, struct sample *sample)
{
    const struct {
        h5c_type type;
        hid_t hdf5_type;
    } choices[] = {
        {H5C_INT8, H5T_NATIVE_INT8},     {H5C_UINT8, H5T_NATIVE_UINT8},
        {H5C_INT16, H5T_NATIVE_INT16},   {H5C_UINT16, H5T_NATIVE_UINT16},
        {H5C_INT32, H5T_NATIVE_INT32},   {H5C_UINT32, H5T_NATIVE_UINT32},
        {H5C_INT64, H5T_NATIVE_INT64},   {H5C_UINT64, H5T_NATIVE_UINT64},
        {H5C_FLOAT32, H5T_NATIVE_FLOAT}, {H5C_FLOAT64, H5T_NATIVE_DOUBLE},
    };
    hid_t stored = H5Dget_type(dataset), native = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    bool is_number = H5Tget_class(stored) == H5T_INTEGER || H5Tget_class(stored) == H5T_FLOAT;
    /* The last choice also takes the numbers that match none. */
    for (size_t i = 0; i < sizeof choices / sizeof choices[0]; i++) {
        sample->type = choices[i].type;
        sample->hdf5_type = choices[i].hdf5_type;
        if (H5Tequal(native, sample->hdf5_type) > 0)
            break;
    }
    H5Tclose(native);
    H5Tclose(stored);
    return is_number;
}

static bool choose_extent(hid_t dataset, struct sample *sample)
{
    hsize_t shape[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    bool has_elements = rank >= 0 && H5Sget_simple_extent_npoints(space) > 0;
    H5Sclose(space);

    sample->size = H5Tget_size(sample->hdf5_type);
    for (int axis = rank - 1; has_elements && axis >= 0; axis--) {
        size_t room = MAX_SAMPLE_BYTES / sample->size;
        sample->count[axis] = shape[axis] < room ? shape[axis] : room;
        sample->size *= sample->count[axis];
        if (sample->count[axis] < shape[axis])
            sample->rank = rank;
    }
    return has_elements;
}

static bool has_enough(void)
{
    return survey.n_files == MAX_FILES || survey.n_samples == MAX_SAMPLES ||
           survey.n_bytes >= MAX_TOTAL_BYTES;
}

static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *context)
{
    struct visit *visit = context;
    hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(root, name, H5P_DEFAULT) : -1;
    if (dataset < 0)
        return 0;
    struct sample *sample = &survey.samples[survey.n_samples];
    *sample = (struct sample){.file_changed = visit->status->st_ctim};
    bool usable = choose_type(dataset, sample) && choose_extent(dataset, sample) &&
                  read_dataset(dataset, sample, scratch);
    H5Dclose(dataset);
    if (usable && (sample->file = strdup(visit->path)) && (sample->dataset = strdup(name))) {
        survey.n_samples++;
        survey.n_bytes += sample->size;
        visit->n_taken++;
    }
    return visit->n_taken == MAX_SAMPLES_PER_FILE || has_enough();
}

static bool take_samples(const char *path, const struct stat *status)
{
    struct visit visit = {.path = path, .status = status};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit_link, &visit);
    H5Fclose(file);
    return visit.n_taken > 0;
}

/* A damaged file can crash or hang libhdf5, so a child process goes first. */
static bool is_harmless(const char *path, const struct stat *status)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(SECONDS_PER_FILE);
        _exit(!take_samples(path, status));
    }
    int outcome;
    return child > 0 && waitpid(child, &outcome, 0) == child && outcome == 0;
}

static int visit_path(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)place;
    if (kind != FTW_F || !S_ISREG(status->st_mode))
        return 0;
    survey.is_partial = has_enough();
    if (survey.is_partial)
        return 1;
    if (H5Fis_hdf5(path) > 0 && is_harmless(path, status) && take_samples(path, status))
        survey.n_files++;
    else
        survey.n_skipped_files++;
    return 0;
}

struct survey *survey_folder(const char *folder)
{
    return nftw(folder, visit_path, 32, 0) < 0 ? NULL : &survey;
}
