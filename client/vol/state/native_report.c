#include "client/vol/state/native_report.h"

#include "h5creport.h"

/* The reasons of open files, by their descriptors. A clash costs only a wrong label in a trace. */
static uint8_t reasons_by_fd[16384];

static uint8_t *reason_for(void *object, H5I_type_t type)
{
    return &reasons_by_fd[(unsigned)native_descriptor(object, type) % LENGTH(reasons_by_fd)];
}

void report_open(const char *name, fallback why, void *file, bool is_open_already)
{
    h5c_client *client = service_client();
    if (why == NATIVE_FOR_UNKNOWN)
        why = !client ? NATIVE_FOR_NO_DAEMON : service_would_forget() ? NATIVE_FOR_NOT_KEPT : why;
    if (file)
        *reason_for(file, H5I_FILE) = (uint8_t)why;
    tools_count_open(client, name, why, is_open_already);
}

int64_t report_read_begins(void)
{
    return tools_is_traced(service_client()) ? monotonic_ns() : 0;
}

void report_native_read(void *dataset, hid_t type, hid_t space, int64_t began_at, bool has_failed)
{
    char file[PATH_MAX] = "", path[DETAILS_NAME_BYTES] = "";
    unsigned why = *reason_for(dataset, H5I_DATASET);
    struct trace_event event = {.duration = monotonic_ns() - began_at,
                                .file = file,
                                .dataset = path,
                                .left_for = why ? why : NATIVE_FOR_OBJECT, /* behind a link */
                                .status = has_failed ? H5C_ERR_IO : H5C_OK};
    native_file_name(dataset, H5I_DATASET, file);
    native_path_of(dataset, H5I_DATASET, path);
    /* After a failure, a public call would clear the program's error stack. */
    if (!has_failed) {
        struct quiet quiet = quiet_begin();
        hid_t whole = space == H5S_ALL ? native_dataset_id(dataset, H5VL_DATASET_GET_SPACE) : 0;
        hssize_t n_elements = hdf5.H5Sget_select_npoints(whole ? whole : space);
        event.bytes = (uint64_t)MAX(n_elements, 0) * hdf5.H5Tget_size(type);
        id_close(whole);
        quiet_end(quiet);
    }
    tools_trace(service_client(), &event);
}
