/*
 * Things that a C program may do around the library, and Python cannot. Each takes a file whose
 * "data" is a large compressed dataset of bytes that are all 7.
 */
#include <dirent.h>
#include <fcntl.h>
#include <h5cclient.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, h5c_last_error());          \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

static h5c_client *client;
static h5c_request request = {.dataset = "data"};

static bool holds_only(char byte)
{
    const char *bytes = request.buffer;
    return bytes && bytes[0] == byte && memcmp(bytes, bytes + 1, request.size - 1) == 0;
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder);
    int n = 0;
    while (readdir(folder))
        n++;
    closedir(folder);
    return n;
}

static void *read_for_ever(void *flags)
{
    h5c_request own = {.file = request.file,
                       .dataset = "data",
                       .flags = *(unsigned *)flags,
                       .buffer = request.buffer,
                       .buffer_size = request.size};
    for (;;)
        CHECK(h5c_read(client, &own) == H5C_OK);
}

static void cancel_readers(void)
{
    int n_descriptors = count_entries("/proc/self/fd");
    for (unsigned turn = 0; turn < 10; turn++) {
        pthread_t thread;
        void *result;
        unsigned flags = turn % 2 ? H5C_SERVED : 0;
        CHECK(pthread_create(&thread, NULL, read_for_ever, &flags) == 0);
        usleep(1000 * turn);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
        memset(request.buffer, 0, request.size);
        usleep(20000);
        CHECK(holds_only(0));
    }
    CHECK(count_entries("/proc/self/fd") == n_descriptors);
    CHECK(h5c_read(client, &request) == H5C_OK && holds_only(7));
}

static void outlive_the_client(void)
{
    h5c_info *info;
    h5c_listing *listing;
    CHECK(h5c_describe(client, request.file, "data", &info) == H5C_OK);
    CHECK(h5c_list(client, request.file, "/", H5C_BY_NAME, &listing) == H5C_OK);
    CHECK(utimensat(AT_FDCWD, request.file, NULL, 0) == 0);
    CHECK(h5c_read(client, &request) == H5C_OK);
    h5c_disconnect(client);
    client = NULL;
    CHECK(info->shape[0] == request.size);
    h5c_info_free(info);
    h5c_listing_free(listing);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    request.file = argv[2];
    CHECK(h5c_connect(&client, NULL) == H5C_OK);
    CHECK(h5c_read(client, &request) == H5C_OK && holds_only(7));
    (strcmp(argv[1], "cancel") == 0 ? cancel_readers : outlive_the_client)();
    h5c_release(&request);
    h5c_disconnect(client);
    return EXIT_SUCCESS;
}
