/*
 * A read-only file driver over a descriptor. It opens nothing by name and takes no lock. It never
 * moves the file offset either, which it shares with the reader that opened the file. libhdf5 holds
 * only a pointer to each disk file, so the owner may change its descriptor and size between calls.
 */
#pragma once

#include "proto/rpc/message.h"
#include "server/worker/hdf5/compat.h"
#include "server/worker/hdf5/read_log.h"

#define NOTED_LARGE_BLOCKS 8

struct file_span {
    uint64_t offset, size;
};

/* The metadata that libhdf5 has had to fetch. */
struct metadata_traffic {
    uint64_t bytes;
    struct file_span large_blocks[NOTED_LARGE_BLOCKS]; /* the latest distinct ones */
    unsigned n_large_blocks_seen;
};

struct disk_file {
    int fd;
    uint64_t size;
    bool swmr;
    bool is_cacheable;        /* answers from this file may be cached */
    bool is_flushed;          /* flush_mapped_writes has covered all of it */
    bool refuses_large_heaps; /* such as a large virtual dataset's, which are slow to parse */
    uint64_t allocated;       /* libhdf5's end of address space (EOA) */
    struct metadata_traffic traffic;
    bool is_logged;
    struct read_log log;
};

/* While a recording is active, reads of raw data are noted in it and not carried out. */
struct recording {
    unsigned n_reads;
    struct file_span last;
};

/* Makes a file access property list use this driver. */
bool driver_install(hid_t access);
/* Copies such a list, and puts libhdf5's family or split driver on top of this one. */
hid_t driver_multi_file(hid_t access, enum multi_file multi_file);
/* H5Fopen over disk files, which must outlive the returned id. */
hid_t driver_open(struct disk_file *first, struct disk_file *others, size_t n_others,
                  enum multi_file multi_file, hid_t access);
/* NULL ends the recording. */
void driver_record(struct recording *recording);

/* Sets `is_cacheable`. Clear it before the disk file is freed. */
void disk_file_set_cacheable(struct disk_file *disk, bool is_cacheable);
/* Reads until `size` bytes or the end of the file. Returns how many, or a failure's status. */
ssize_t disk_file_read(const struct disk_file *disk, void *buffer, size_t size, uint64_t offset);
