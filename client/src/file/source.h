/*
 * A source is one use of one version of a file. The library works from what it remembers, without
 * looking, and proves afterwards that the path still names that version. If it does not, the work
 * is thrown away, errors included, and done again.
 */
#ifndef CLIENT_FILE_SOURCE_H
#define CLIENT_FILE_SOURCE_H

#include "client/src/base/client.h"
#include "client/src/file/descriptor.h"
#include "proto/rpc/message.h"

/* Marks a mount's number that we made up, as the kernel has none. It holds for one descriptor. */
#define INVENTED_MOUNT (UINT64_C(1) << 63)

/* One version of the file at one path. Only a settled one is in the cache. */
struct file {
    struct node node;
    struct stamp stamp;
    unsigned traits; /* of enum filesystem_trait */
    int64_t made_by; /* its stamp, on the monotonic clock */
    _Atomic enum file_state {
        FILE_UNPROVEN, /* we cannot tell its age, but the daemon's first reply may */
        FILE_LIVE,
        FILE_SETTLED,
    } state;
    bool is_public;                /* no change of the program's credentials can shut it out */
    struct descriptor *descriptor; /* cached; see descriptor_keep */
    atomic_bool has_catalog;
    atomic_bool reused;                /* it was found in the cache, so it may predate this call */
    atomic_bool seen_swmr, seen_plain; /* replies came with a SWMR writer at work, and without */
    atomic_uint n_known_replies;       /* since a catalog was last asked for */
    atomic_bool opened_for_us; /* the next read to finish is the one that needed an H5Fopen */
    atomic_uint tally;         /* where on the counter page its hits were last counted */
    char path[];
};

struct source {
    h5c_client *client;
    const char *name; /* as it was given to source_open */
    struct file *file;
    struct descriptor *descriptor; /* NULL until source_need_descriptor */
    /*
     * The file changed so recently that a write could still leave its stamp as it is. Then all
     * that is learnt adds to `witness`, and two passes must agree on it.
     */
    bool within_tick;
    uint64_t witness;

    enum spread spread;
    struct source *others; /* the further files of a family or a split file */
    size_t n_others;

    struct source *root; /* the one that the program named; NULL in that one */
    int depth;
    /* The rest is set only in the root. */
    bool must_confirm;          /* another file was within its tick */
    uint64_t others_witness;    /* of all those */
    bool misled;                /* source_is_current found a reused file to be outdated */
    struct buffer dependencies; /* a reference to each other struct file that was used */
};

/* Its stamp may move, since all that is known of it was learnt in this call, under SWMR. */
static inline bool file_is_growing(const struct file *file)
{
    return file->seen_swmr && !file->seen_plain && !file->has_catalog && !file->reused;
}

static inline bool file_is_settled(const struct file *file)
{
    return file->state == FILE_SETTLED;
}

/* The age that its stamp has at least. */
static inline int64_t file_age(const struct file *file)
{
    return monotonic_ns() - file->made_by;
}

static inline struct claim file_claim(const struct file *file)
{
    return (struct claim){.stamp = file->stamp, .traits = file->traits, .age = file_age(file)};
}

int source_open(h5c_client *client, const char *path, struct source *source);
/* As if the file were live. `source` has its client, and is otherwise zero. */
int source_open_uncached(const char *path, struct source *source);
/* The same for a name that is no file, but may be a family's or a split file's. */
int source_open_spread(const char *name, struct source *source);
/* H5C_ERR_CHANGED if the path no longer names this version. */
int source_need_descriptor(struct source *source);
/* Whether all that came from it so far is current. If not, the version is forgotten. */
bool source_is_current(struct source *source);
void source_close(struct source *source);

/* Takes note of a reply's flags. */
void source_heed(struct source *source, uint64_t flags);

/* True once after each H5Fopen that was made for this client. */
static inline bool source_took_open(struct source *source)
{
    return source->file->opened_for_us && atomic_exchange(&source->file->opened_for_us, false);
}

void source_witness(struct source *source, const void *data, size_t size);
/* Reads exactly `size` bytes. It needs the descriptor. */
int source_read(struct source *source, void *buffer, size_t size, uint64_t offset);
/* False if reading that byte would wait for the disk. */
bool source_has_cached(const struct source *source, uint64_t offset);
/* Tells the kernel that these bytes will be read soon. */
void source_announce(const struct source *source, uint64_t offset, uint64_t size);

/* Runs `work` on the file at `path` until its outcome is proven current, and returns that. */
typedef int source_work(struct source *source, void *context);
int with_source(h5c_client *client, const char *path, source_work *work, void *context);
/* Runs `work` once on a file that `parent` names. The proof then covers that file too. */
int with_dependency(struct source *parent, const char *path, source_work *work, void *context);

#endif
