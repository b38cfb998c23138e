/*
 * A source is one use of one version of a file. The library works from what it remembers, without
 * looking, and a transaction proves afterwards that the path still names that version.
 *
 * Only a settled file is in the cache, where calls and threads share it. Any other belongs to the
 * call that opened it, and what is learnt about it goes with it.
 */
#pragma once

#include "client/src/base/client.h"
#include "client/src/file/pin.h"
#include "client/src/file/space.h"
#include "proto/rpc/message.h"

/* Marks a mount's number that we made up, as the kernel has none. It holds for one descriptor. */
#define INVENTED_MOUNT (UINT64_C(1) << 63)

/* The first reply decides. If a later one disagrees, the file is live for good. */
enum file_state {
    FILE_NEW,
    FILE_SETTLED, /* what is known holds for as long as the stamp does */
    FILE_LIVE,    /* it holds for this call, if the stamp stays still */
    FILE_GROWING, /* all was learnt in this call under SWMR, so the stamp may move */
};

/* Who may read a file. */
enum readers {
    READERS_UNKNOWN, /* all, unless it has an ACL */
    READERS_ALL,     /* so no change of the program's credentials can shut it out */
    READERS_SOME,
};

/* One version of the file at one path. */
struct file {
    struct node node;
    struct stamp stamp;
    uint64_t mount; /* as in its status */
    _Atomic enum file_state state;
    unsigned traits;        /* of enum filesystem_trait */
    atomic_bool was_locked; /* a pin with a shared flock has used this version */
    _Atomic enum readers readers;
    atomic_bool is_hdf5;       /* and not only raw bytes: a pin has found its root */
    atomic_bool has_details;   /* one of the whole file, which is not empty */
    int64_t made_by;           /* its stamp, on the monotonic clock */
    _Atomic int64_t proven_at; /* likewise, or 0; only kept up under a max_age, or on a server */
    uint64_t opener;           /* see rights_identity */
    uint64_t fingerprint;      /* as in a claim */
    struct descriptor *descriptor; /* cached; see descriptor_keep */
    atomic_uint n_known_replies;   /* from the daemon's cache, since a catalog was asked for */
    atomic_uint n_browsing_misses; /* messages about listings and attributes, if pinned */
    atomic_uint n_opens;           /* H5Fopen calls that no read has been counted for yet */
    atomic_uint tally;             /* where on the counter page its hits were last counted */
    atomic_bool was_read;          /* a read of it has been counted */
    char path[];
};

struct source {
    h5c_client *client;
    struct transaction *transaction;
    const char *name; /* as it was given to source_open */
    int depth;        /* steps from the file that the program named */
    struct file *file;
    struct descriptor *descriptor;         /* NULL until source_need_descriptor */
    struct h5c_file *pin;                  /* if that, and not a path, says which version it is */
    _Atomic(struct descriptor *) unlocked; /* for daemons, if the pin has a lock */
    bool belongs_to_pin;       /* what is learnt belongs to the pin, and not to the path */
    bool was_just_opened;      /* by its path, for this use */
    bool is_proven;            /* by its descriptor, which was thus still ours */
    atomic_bool has_timed_out; /* so its other questions need not wait as long again */

    /* A write could still leave its stamp as it is. Then all that is learnt adds to `digest`. */
    bool within_tick;
    uint64_t digest;

    enum multi_file multi_file;
    VECTOR(struct source) members; /* the further files of a family or a split file */
};

static inline bool file_is_settled(const struct file *file)
{
    return file->state == FILE_SETTLED;
}

/* The age that its stamp has at least. */
static inline int64_t file_age(const struct file *file)
{
    return monotonic_ns() - file->made_by;
}

static inline bool file_was_proven_within(const struct file *file, int64_t max_age)
{
    int64_t proven_at = file->proven_at;
    return proven_at && monotonic_ns() - proven_at < max_age;
}

/* To go with `fd`, a descriptor of the file. */
static inline struct expected_stamp file_expected_stamp(const struct file *file, int fd)
{
    bool has_room = space_can_spare(fd, &file->stamp, file->traits, 1);
    unsigned hints = (has_room ? 0 : FS_SHORT_OF_ROOM) | (file->was_locked ? FS_READER_LOCKED : 0);
    return (struct expected_stamp){.stamp = file->stamp,
                                   .traits = file->traits | hints,
                                   .age = file_age(file),
                                   .fingerprint = file->fingerprint};
}

/* A later mount can get the device's number, and have a file with the same stamp. */
static inline bool file_matches(const struct file *file, const struct file_status *status)
{
    return status_matches(status, &file->stamp) && status->mount == file->mount;
}

/*
 * Whether its path still names this version. If not, the version is forgotten. A proof that is
 * younger than `max_age` still holds.
 */
bool file_is_current_within(struct file *file, int64_t max_age);
void file_forget(struct file *file);

int source_open(h5c_client *client, const char *path, struct source *source);
/*
 * Opens a remembered file on a server, if it was proven current in the last 50 ms and the kernel
 * knows of no change since. It opens any pinned file.
 */
bool source_open_recent(h5c_client *client, const char *path, struct source *source);
/* Bypasses the cache. `source` has its client, and is otherwise zero. */
int source_open_anew(const char *path, struct source *source);
/* The same for a name that is no file, but may be a family's or a split file's. */
int source_open_multi_file(const char *name, struct source *source);
/* H5C_ERR_CHANGED if the path no longer names this version. */
int source_need_descriptor(struct source *source);
/* The same for one that a daemon may keep. */
int source_need_descriptor_to_lend(struct source *source);

static inline struct descriptor *source_descriptor_to_lend(struct source *source)
{
    return source->unlocked ? source->unlocked : source->descriptor;
}

/* As file_is_current_within, but a pinned one goes by its descriptor. */
bool source_is_current(struct source *source, int64_t max_age);
/*
 * A cheaper proof, for a local file that this use has opened: the path named it then, and its
 * descriptor still shows this version. False proves nothing.
 */
bool source_is_current_by_descriptor(struct source *source);
void source_close(struct source *source);

/* Pins the version that is at `path`. */
int source_pin(h5c_client *client, const char *path, bool locks, struct h5c_file **pin);
/* The same in libhdf5's stead: see open_files_hold. */
int source_hold(h5c_client *client, const char *path, bool locks, struct h5c_file **pin,
                bool *is_in_doubt);
/* Pins what libhdf5 has opened under a descriptor, if it is still that version. Or gives NULL. */
struct h5c_file *source_adopt(h5c_client *client, int fd, const char *path);

/* For what a held file leaves to libhdf5. */
#define FAIL_IN_DOUBT(why) FAIL(H5C_ERR_UNSUPPORTED, "only libhdf5 can tell, since " why)

static inline bool source_is_held(const struct source *source)
{
    return source->pin && source->pin->is_held;
}

/* The steps of opening. This one is for a source that has only its client and a pinned name. */
int source_open_pinned(struct source *source);
/* The same with the pin itself at hand. */
int source_open_from(struct source *source, struct h5c_file *pin);
/* Drops its reference, or gives it to the pin. */
void source_leave_file(struct source *source);
/* The kernel's copy will do where an open refreshes it, since the proof comes afterwards. */
enum stat_freshness freshness_after_open(unsigned traits);
/* Of its descriptor, which must be a regular file's. */
int source_stat(struct source *source, enum stat_freshness freshness, struct file_status *status);
/* Makes its `file` from its descriptor. */
int source_identify(struct source *source, const char *path, struct file_status *status);

/* Takes note of a reply's flags. */
void source_note_reply(struct source *source, uint64_t flags);
/* Stands in for that, for a file of raw bytes that no worker sees. It needs the descriptor. */
void source_inspect_raw(struct source *source);
void source_note_bytes(struct source *source, const void *data, size_t size);

/* Reads exactly `size` bytes. It needs the descriptor. */
int source_read(struct source *source, void *buffer, size_t size, uint64_t offset);
/* False if reading that byte would wait for the disk. */
bool source_has_cached(const struct source *source, uint64_t offset);
/* Tells the kernel that these bytes will be read soon. */
void source_announce(const struct source *source, uint64_t offset, uint64_t size);
