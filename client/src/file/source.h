/*
 * A source is one use of one version of a file. The library works from what it remembers, without
 * checking the file, and a transaction proves afterwards that the path still names that version.
 *
 * Only a settled file is in the cache, where calls and threads share it. Any other file, with all
 * that is learnt about it, lasts only as long as the call that opened it.
 */
#pragma once

#include "client/src/base/client.h"
#include "client/src/file/pin.h"
#include "client/src/file/space.h"
#include "proto/rpc/message.h"

/* Flags a mount id that we made up because the kernel gives none. It lasts for one descriptor. */
#define INVENTED_MOUNT (UINT64_C(1) << 63)

/* The daemon's first reply sets the state. If a later reply disagrees, the file stays live. */
enum file_state {
    FILE_NEW,
    FILE_SETTLED, /* what is known holds for as long as the stamp does */
    FILE_LIVE,    /* what is known holds for this call, if the stamp stays still */
    FILE_GROWING, /* all was learnt in this call under SWMR, so the stamp may move */
};

enum readers {
    READERS_UNKNOWN, /* everybody, unless the file has an ACL */
    READERS_ALL,     /* everybody, so the program cannot lose its right */
    READERS_SOME,
};

/* One version of the file at one path. */
struct file {
    struct node node;
    struct stamp stamp;
    uint64_t mount; /* the kernel's id, even where the stamp has none */
    _Atomic enum file_state state;
    unsigned traits;        /* of enum filesystem_trait */
    atomic_bool was_locked; /* a pin with a shared flock has used this version */
    _Atomic enum readers readers;
    atomic_bool is_hdf5;       /* a pin has found its root group */
    atomic_bool has_details;   /* the details of the whole file are known, and not empty */
    int64_t made_by;           /* the stamp existed by this time on the monotonic clock */
    _Atomic int64_t proven_at; /* time of the last proof, or 0; only with a max_age or a server */
    uint64_t opener;           /* see rights_identity */
    uint64_t fingerprint;      /* as in struct expected_stamp */
    struct descriptor *descriptor;  /* cached; see descriptor_keep */
    atomic_uint n_catalogs;         /* partial catalogs that have come with replies */
    atomic_uint n_known_replies;    /* replies flagged REPLY_KNOWN since the last whole catalog */
    atomic_uint n_browsing_misses;  /* misses on listings and attributes, if pinned */
    atomic_uint n_attribute_misses; /* consecutive misses on attributes of `last_owner` */
    atomic_uintptr_t last_owner;
    atomic_bool was_walked; /* the long walk of meta/browsing.c has been done */
    atomic_uint n_opens;    /* H5Fopen calls that no read has been counted as a miss for yet */
    atomic_uint hit_slot;   /* where on the counter page its hits were last counted */
    atomic_bool was_read;   /* a read of this version has been counted */
    char path[];
};

struct source {
    h5c_client *client;
    struct transaction *transaction;
    const char *name; /* as it was given to source_open */
    int depth;        /* links followed from the file that the program named */
    struct file *file;
    struct descriptor *descriptor;         /* NULL until source_need_descriptor */
    struct h5c_file *pin;                  /* set if a pin, not a path, names the version */
    _Atomic(struct descriptor *) unlocked; /* sent to daemons if the pin's has a lock */
    bool belongs_to_pin;       /* what is learnt belongs to the pin, and not to the path */
    bool was_just_opened;      /* this use has opened the path */
    bool is_proven;            /* the descriptor has shown the stamp, and so is intact */
    atomic_bool has_timed_out; /* so later questions need not wait as long again */
    bool wants_all;            /* every object and attribute of the file will be asked about */

    /* While a write could leave the stamp as it is, all that is read is hashed into `digest`. */
    bool within_tick;
    uint64_t digest;

    enum multi_file multi_file;
    VECTOR(struct source) members; /* the further files of a family or a split file */
};

static inline bool file_is_settled(const struct file *file)
{
    return file->state == FILE_SETTLED;
}

/* A lower bound on the age of the file's stamp. */
static inline int64_t file_age(const struct file *file)
{
    return monotonic_ns() - file->made_by;
}

static inline bool file_was_proven_within(const struct file *file, int64_t max_age)
{
    int64_t proven_at = file->proven_at;
    return proven_at && monotonic_ns() - proven_at < max_age;
}

/* The expected stamp to send along with `fd`, a descriptor of the file. */
static inline struct expected_stamp file_expected_stamp(const struct file *file, int fd)
{
    bool has_room = space_can_spare(fd, &file->stamp, file->traits, 1);
    unsigned hints = (has_room ? 0 : FS_CLOSE_FIRST) | (file->was_locked ? FS_READER_LOCKED : 0);
    return (struct expected_stamp){.stamp = file->stamp,
                                   .traits = file->traits | hints,
                                   .age = file_age(file),
                                   .fingerprint = file->fingerprint};
}

/* Also compares the mount: a later one can get the device's number, and have the same stamp. */
static inline bool file_matches(const struct file *file, const struct file_status *status)
{
    return status_matches(status, &file->stamp) && status->mount == file->mount;
}

/*
 * Whether the file's path still names this version. If not, the version is forgotten. A proof that
 * is younger than `max_age` still holds.
 */
bool file_is_current_within(struct file *file, int64_t max_age);
void file_forget(struct file *file);

int source_open(h5c_client *client, const char *path, struct source *source);
/*
 * Opens a remembered file on a server, if it was proven current in the last 50 ms and the kernel
 * knows of no change since. A pinned file needs no such proof.
 */
bool source_open_recent(h5c_client *client, const char *path, struct source *source);
/* Opens `path`, bypassing the cache. `source` has its client, and is otherwise zero. */
int source_open_anew(const char *path, struct source *source);
/* As source_open_anew, for a name that is no file but may be a family's or a split file's. */
int source_open_multi_file(const char *name, struct source *source);
/* H5C_ERR_CHANGED if the path no longer names this version. */
int source_need_descriptor(struct source *source);
/* As source_need_descriptor, but also gets an unlocked descriptor for a daemon, if that is cheap.
 */
int source_need_descriptor_to_lend(struct source *source);

static inline struct descriptor *source_descriptor_to_lend(struct source *source)
{
    return source->unlocked ? source->unlocked : source->descriptor;
}

/* As file_is_current_within, but a pinned source checks its descriptor instead of a path. */
bool source_is_current(struct source *source, int64_t max_age);
/*
 * A cheaper proof, for a local file that this use has opened: the path named it then, and its
 * descriptor still shows this version. False proves nothing.
 */
bool source_is_current_by_descriptor(struct source *source);
void source_close(struct source *source);

/* Pins the version that is at `path`. */
int source_pin(h5c_client *client, const char *path, bool locks, struct h5c_file **pin);
/* Pins the version at `path` as a held file: see open_files_hold. */
int source_hold(h5c_client *client, const char *path, bool locks, struct h5c_file **pin,
                bool *is_in_doubt);
/* Pins the file that libhdf5 has open under `fd`. NULL if it has changed since that open. */
struct h5c_file *source_adopt(h5c_client *client, int fd, const char *path, bool is_locked);

/* The failure of a call on a held file that only libhdf5 can answer. */
#define FAIL_IN_DOUBT(why) FAIL(H5C_ERR_UNSUPPORTED, "only libhdf5 can tell, since " why)

static inline bool source_is_held(const struct source *source)
{
    return source->pin && source->pin->is_held;
}

/* Opens a source that has only its client and a pinned name. */
int source_open_pinned(struct source *source);
/* As source_open_pinned, for a caller that has the pin. */
int source_open_from(struct source *source, struct h5c_file *pin);
/* Drops the source's reference to its file, or gives that reference to the pin. */
void source_leave_file(struct source *source);
/* Cached attributes will do where an open refreshes them, since the proof comes afterwards. */
enum stat_freshness freshness_after_open(unsigned traits);
/* Stats the source's descriptor, and fails unless that is a regular file's. */
int source_stat(struct source *source, enum stat_freshness freshness, struct file_status *status);
/* Makes the source's `file` from its descriptor. */
int source_identify(struct source *source, const char *path, struct file_status *status);

/* Updates the file's state and counters from a reply's flags. */
void source_note_reply(struct source *source, uint64_t flags);
/* Whether the file is settled, judged by its stamp if no worker has. It needs the descriptor. */
bool source_settle(struct source *source);
/* Sets the state of a raw file, which no worker sees. The source needs its descriptor. */
void source_inspect_raw(struct source *source);
void source_note_bytes(struct source *source, const void *data, size_t size);

/* Reads exactly `size` bytes. The source needs its descriptor. */
int source_read(struct source *source, void *buffer, size_t size, uint64_t offset);
/* False if reading that byte would wait for the disk. */
bool source_has_cached(const struct source *source, uint64_t offset);
/* Tells the kernel that these bytes will be read soon. */
void source_readahead(const struct source *source, uint64_t offset, uint64_t size);
