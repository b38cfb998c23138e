/* Finds the files on disk behind the name of a family or of a split file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/src/file/source.h"

/* Returns the length of the one %d, %5d or %05d in `name`, and where it is; or 0. */
static size_t find_member_number(const char *name, const char **number)
{
    size_t found = 0;
    for (const char *at = name; (at = strchr(at, '%')); at++) {
        size_t n_digits = strspn(at + 1, "0123456789");
        if (n_digits <= 3 && at[1 + n_digits] && strchr("diu", at[1 + n_digits])) {
            if (found)
                return 0;
            found = n_digits + 2;
            *number = at;
        }
    }
    return found;
}

/* Takes over `path`, which is NULL if memory ran out. */
static int add_member(struct source *source, char *path)
{
    struct source member = {.client = source->client};
    int rc = path ? source_open_anew(path, &member) : FAIL_NO_MEMORY();
    if (rc && rc != H5C_ERR_NO_FILE && path)
        set_cause("%s: %s", path, thread_cause()->text);
    free(path);
    if (rc)
        return rc;
    source->within_tick |= member.within_tick;
    if (!source->file) {
        source->file = member.file;
        source->descriptor = member.descriptor;
        return H5C_OK;
    }
    vector_push(&source->members, member);
    if (!source->members.failed)
        return H5C_OK;
    source_close(&member);
    return FAIL_NO_MEMORY();
}

static int open_family(struct source *source, const char *name, const char *number, size_t length)
{
    int width = (int)strtol(number + 1, NULL, 10), rc = H5C_OK;
    for (int i = 0; rc == H5C_OK; i++) {
        char *path;
        if (i > FRAME_MAX_FDS)
            return FAIL(H5C_ERR_LIMIT, "a family can have at most %d members", FRAME_MAX_FDS);
        if (asprintf(&path, number[1] == '0' ? "%.*s%0*d%s" : "%.*s%*d%s", (int)(number - name),
                     name, width, i, number + length) < 0)
            path = NULL;
        rc = add_member(source, path);
    }
    source->multi_file = FAMILY_FILES;
    return rc == H5C_ERR_NO_FILE && source->file ? H5C_OK : rc;
}

static int add_half(struct source *source, const char *name, const char *ending)
{
    char *path;
    return add_member(source, asprintf(&path, "%s%s", name, ending) < 0 ? NULL : path);
}

static int open_split(struct source *source, const char *name)
{
    /* The first endings are those of libhdf5's tools and h5py, the second the driver's defaults. */
    static const char *const endings[][2] = {{"-m.h5", "-r.h5"}, {".meta", ".raw"}};
    for (size_t i = 0; i < LENGTH(endings); i++) {
        int rc = add_half(source, name, endings[i][0]);
        if (rc == H5C_ERR_NO_FILE)
            continue;
        if (rc == H5C_OK && (rc = add_half(source, name, endings[i][1])) == H5C_ERR_NO_FILE)
            set_cause("its raw data is missing: there is no %s%s", name, endings[i][1]);
        source->multi_file = SPLIT_FILES;
        return rc;
    }
    return H5C_ERR_NO_FILE;
}

int source_open_multi_file(const char *name, struct source *source)
{
    const char *number = NULL;
    size_t length = find_member_number(name, &number);
    return length ? open_family(source, name, number, length) : open_split(source, name);
}
