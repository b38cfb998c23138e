/* Requests and replies between a reader and the daemon. docs/protocol.md describes them. */
#pragma once

#include "proto/model/stamp.h"
#include "proto/model/status.h"
#include "proto/wire/channel.h"

#define PROTOCOL_VERSION 1
/* Grows with each kind of question that readers come to need. */
#define PROTOCOL_REVISION 5
/* The release of libhdf5 in this build's daemon, as 100 * major + minor. */
#ifndef H5C_HDF5_SERIES
#define H5C_HDF5_SERIES 0
#endif

#define REQUEST_MAX_BYTES (1 * MIB)
#define REQUEST_MAX_VALUES 32768
#define REPLY_MAX_BYTES (16 * MIB)
#define ASK_MAX_QUESTIONS 256
/* Once a reply's answers add up to this, the questions left get STATUS_AGAIN. */
#define REPLY_FULL_BYTES (1 * MIB)
/* Larger answers travel as sealed segments. The daemon keeps only those that came inline. */
#define INLINE_DATA_BYTES (64 * KIB)
#define INLINE_METADATA_BYTES (4 * MIB)

enum operation {
    OP_HELLO,
    OP_PING,
    OP_STATS,
    OP_STOP,
    OP_ASK,
    OP_FILES = 6,
    OP_CLIENTS,
    OP_EVICT,
    OP_TABLES,
    OP_STORE,
    OP_LINE = 16, /* released libraries still send some of the numbers between */
    OP_CHUNKS,
    OP_TRACE,
    OP_EVENT,
};

/* Which files OP_FILES lists. */
enum file_scope {
    FILES_OPEN,
    FILES_KNOWN,  /* open, or with cached answers */
    FILES_RECENT, /* known, with a hit in the last ten seconds */
};

#define EVICT_MAX_FILES 8192
#define EVICT_PATIENCE (20 * SECOND) /* how long the reply to OP_EVICT may wait for workers */
#define STORE_PATIENCE (10 * SECOND) /* how long the reply to OP_STORE may wait for the disk */

enum reply_flag {
    REPLY_LIVE = 1,   /* the answers hold for this request only */
    REPLY_OPENED = 2, /* the request needed an H5Fopen */
    REPLY_SWMR = 4,   /* a SWMR writer has the file, so its stamp will move */
    REPLY_KNOWN = 8,  /* the daemon had every answer already */
};

/* Starts [operation, id, ...]; the caller writes `n_arguments` more values and ends the frame. */
struct buffer *request_begin(struct channel *channel, enum operation operation, uint64_t id,
                             size_t n_arguments);
/* Starts [id, H5C_OK, ...], which `n_values` more values must follow. */
struct buffer *reply_begin(struct channel *channel, uint64_t id, size_t n_values);
/* Queues the whole frame [id, status, cause]. */
int reply_failure(struct channel *channel, uint64_t id, int status, const char *cause);
int decode_status(struct cursor *in);

/* Which files on disk make up one HDF5 file. Nothing is cached about a family or a split file. */
enum multi_file {
    SINGLE_FILE,
    FAMILY_FILES, /* the members, in order */
    SPLIT_FILES,  /* the metadata, then the raw data */
};

static inline bool multi_file_fits(enum multi_file multi_file, size_t n_files)
{
    return multi_file == FAMILY_FILES ? n_files > 0
                                      : n_files == (multi_file == SPLIT_FILES ? 2 : 1);
}

enum ask_mode {
    ASK_WAIT,        /* a worker answers what the daemon has not cached */
    ASK_CACHED_ONLY, /* STATUS_UNKNOWN unless the daemon has cached every answer */
    ASK_BACKGROUND,  /* no reply: a worker fills the cache when its user has nothing else to do */
    ASK_IN_BURST,    /* as ASK_BACKGROUND, but more are coming, so the worker starts later */
    ASK_NOTHING,     /* never sent: the library is to use only the answers that it has */
};

/* Which catalog a reader wants with the reply. All zeros: none. */
struct catalog_request {
    enum catalog_scope {
        CATALOG_NONE,
        CATALOG_LIKELY, /* the answers that the daemon expects the reader to need next */
        CATALOG_WHOLE,  /* all that the daemon has about this version */
    } scope;
    uint64_t n_had;  /* the `n_known` that came with the reader's last whole catalog, or 0 */
    uint64_t n_used; /* questions that inline catalogs answered since the last ask */
};

/* The arguments of OP_ASK. The frame carries a descriptor for each of the files on disk. */
struct ask {
    struct expected_stamp expected; /* of the first file */
    enum multi_file multi_file;
    size_t n_questions;
    struct bytes questions[ASK_MAX_QUESTIONS];
    enum ask_mode mode;
    struct catalog_request catalog;
};

/* Points the ask's questions, whose sizes are set, at their consecutive encodings in `encoded`. */
static inline void ask_point_into(struct ask *ask, const struct buffer *encoded)
{
    const char *next = encoded->data;
    for (size_t i = 0; i < ask->n_questions; next += ask->questions[i++].size)
        ask->questions[i].data = next;
}

#define ASK_VALUES 8
void ask_encode(struct buffer *out, const struct ask *ask);
void ask_decode(struct cursor *in, struct ask *ask);

struct answer {
    int status;
    bool in_segment;   /* the body is the frame's next descriptor, and only its size is set here */
    struct bytes body; /* the cause, if the status is an error */
};

void answer_encode(struct buffer *out, const struct answer *answer);
void answer_decode(struct cursor *in, struct answer *answer);
