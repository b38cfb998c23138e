#include "client/vol/answers/virtual_datasets.h"

#include <sys/queue.h>

struct claimed_dataset {
    LIST_ENTRY(claimed_dataset) in_list;
    void *dataset;
    h5c_file *pin; /* it lasts while the dataset keeps its file open */
    int fd;
    uint64_t address;
    bool has_other_id;
};

static LIST_HEAD(, claimed_dataset) claimed;
/* libhdf5 may have opened sources for the files up to this serial, and knows them by no name. */
static uint64_t last_serial_in_doubt;

static struct claimed_dataset *find_claim(const void *dataset)
{
    struct claimed_dataset *claim;
    LIST_FOREACH (claim, &claimed, in_list)
        if (claim->dataset == dataset)
            break;
    return claim;
}

bool virtual_dataset_claim(const struct native_file *file, h5c_file *pin, void *dataset,
                           uint64_t address)
{
    if (file->open.serial <= last_serial_in_doubt)
        return false;
    struct claimed_dataset *claim = find_claim(dataset);
    if (!claim && (claim = malloc(sizeof *claim))) {
        *claim = (struct claimed_dataset){
            .dataset = dataset, .pin = pin, .fd = file->fd, .address = address};
        LIST_INSERT_HEAD(&claimed, claim, in_list);
    }
    return claim;
}

/* libhdf5 opens a mapping's source when it reads an element of it. */
static void read_first_element(void *dataset, hid_t creation, uint64_t mapping, hid_t transfer)
{
    hid_t space = hdf5.H5Pget_virtual_vspace(creation, mapping), one = hdf5.H5Screate(H5S_SCALAR);
    hid_t type = native_dataset_id(dataset, H5VL_DATASET_GET_TYPE);
    hsize_t corners[2 * H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    for (size_t axis = 0; axis < LENGTH(count); axis++)
        count[axis] = 1;
    if (hdf5.H5Sget_select_type(space) == H5S_SEL_HYPERSLABS)
        hdf5.H5Sget_select_hyper_blocklist(space, 0, 1, corners);
    hdf5.H5Sselect_hyperslab(space, H5S_SELECT_SET, corners, NULL, count, NULL);
    max_align_t number;
    if (hdf5.H5Tget_size(type) <= sizeof number)
        hdf5.native->dataset_cls.read(1, &dataset, &type, &one, &space, transfer,
                                      &(void *){&number}, NULL);
    id_close(type);
    id_close(one);
    id_close(space);
}

/* `transfer` must be the current call's, since libhdf5 remembers the first list of a call. */
static void end_claim(struct claimed_dataset *claim, bool lends, hid_t transfer)
{
    struct quiet quiet = quiet_begin();
    hid_t creation = lends ? native_dataset_id(claim->dataset, H5VL_DATASET_GET_DCPL) : 0;
    char path[PATH_MAX];
    uint64_t mapping;
    for (h5c_file *source;
         (source = tools_take_source(claim->pin, claim->address, &mapping, path));) {
        if (lends && tools_lend(source, path) == H5C_OK) {
            read_first_element(claim->dataset, creation, mapping, transfer);
            tools_lend(NULL, NULL);
            last_serial_in_doubt = tools_last_serial();
        }
        tools_release(source, false);
    }
    id_close(creation);
    quiet_end(quiet);
    LIST_REMOVE(claim, in_list);
    free(claim);
}

static bool is_virtual(void *dataset)
{
    struct quiet quiet = quiet_begin();
    hid_t creation = native_dataset_id(dataset, H5VL_DATASET_GET_DCPL);
    H5D_layout_t layout = hdf5.H5Pget_layout(creation);
    id_close(creation);
    quiet_end(quiet);
    return layout == H5D_VIRTUAL || layout < 0;
}

herr_t read_natively(size_t n, void *datasets[], hid_t types[], hid_t memory_spaces[],
                     hid_t file_spaces[], hid_t transfer, void *buffers[], void **request)
{
    /* Any virtual dataset may have a claimed one among its sources. */
    for (size_t i = 0; i < n && !LIST_EMPTY(&claimed); i++)
        for (bool lends = is_virtual(datasets[i]); lends && !LIST_EMPTY(&claimed);)
            end_claim(LIST_FIRST(&claimed), true, transfer); /* NOLINT(*.Malloc): it is unlinked */
    uint64_t before = tools_last_serial();
    herr_t rc = hdf5.native->dataset_cls.read(n, datasets, types, memory_spaces, file_spaces,
                                              transfer, buffers, request);
    uint64_t after = tools_last_serial();
    if (after != before)
        last_serial_in_doubt = after;
    return rc;
}

static herr_t stop_at_other_open(hid_t id, void *context)
{
    struct claimed_dataset *claim = context;
    void *other = hdf5.H5VLobject(id);
    return claim->has_other_id = other && other != claim->dataset &&
                                 native_descriptor(other, H5I_DATASET) == claim->fd &&
                                 native_address(other, H5I_DATASET) == claim->address;
}

void virtual_dataset_release(void *dataset)
{
    struct claimed_dataset *claim = find_claim(dataset);
    if (!claim)
        return;
    struct quiet quiet = quiet_begin();
    hdf5.H5Iiterate(H5I_DATASET, stop_at_other_open, claim);
    quiet_end(quiet);
    end_claim(claim, claim->has_other_id, *hdf5.usual_transfer);
}
