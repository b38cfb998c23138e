/* Requests and replies between a reader and the daemon. docs/protocol.md describes them. */
#pragma once

#include "proto/model/stamp.h"
#include "proto/model/status.h"
#include "proto/wire/channel.h"

#define PROTOCOL_VERSION 1
/* Grows with each kind of question that readers come to need. */
#define PROTOCOL_REVISION 4
/* 100 times the major number plus the minor, of the libhdf5 that this build's daemon has. */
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
    OP_CATALOG,
    OP_FILES,
    OP_CLIENTS,
    OP_EVICT,
    OP_TABLES,
    OP_STORE,
    OP_RECALL, /* as OP_ASK, but only the cache answers */
    OP_LEARN,  /* as OP_ASK, but with no reply */
};

/* Which files OP_FILES lists. */
enum file_scope {
    FILES_OPEN,
    FILES_KNOWN,  /* open, or with cached answers */
    FILES_RECENT, /* known, with a hit in the last ten seconds */
};

#define EVICT_MAX_FILES 8192
#define EVICT_PATIENCE (20 * SECOND) /* how long the reply may wait for workers */
#define STORE_PATIENCE (10 * SECOND) /* and that to OP_STORE for the disk */

enum reply_flag {
    REPLY_LIVE = 1,   /* good for this request only */
    REPLY_OPENED = 2, /* it took an H5Fopen */
    REPLY_SWMR = 4,   /* a SWMR writer has the file, so its stamp will move */
    REPLY_KNOWN = 8,  /* the daemon had every answer already */
};

/* Starts [operation, id, ...]; the caller writes `n_arguments` more values and ends the frame. */
struct buffer *request_begin(struct channel *channel, enum operation operation, uint64_t id,
                             size_t n_arguments);
/* Starts [id, H5C_OK, ...] likewise. */
struct buffer *reply_begin(struct channel *channel, uint64_t id, size_t n_values);
/* Queues the whole frame [id, status, cause]. */
int reply_failure(struct channel *channel, uint64_t id, int status, const char *cause);
int decode_status(struct cursor *in);

/* How one HDF5 file is spread over files on disk. Nothing is cached about the last two. */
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

/* What a reader says about answers that it has not asked for. All zeros: it takes none. */
struct appetite {
    enum appetite_kind {
        APPETITE_NONE,
        APPETITE_USUAL,      /* whatever pays */
        APPETITE_WHOLE_FILE, /* all of it will be read */
        APPETITE_NAMED,      /* only these names will, so there is no need to guess others */
    } kind;
    uint64_t n_had;  /* what the last reply about this version gave as its number of answers */
    uint64_t n_used; /* how many, about any file, have spared it a question since its last ask */
};

/* A reply has at most so many of them, and no larger ones. */
#define EXTRAS_MAX 256
#define EXTRA_MAX_BYTES (5 * KIB)

/* The arguments of OP_ASK. The frame carries a descriptor for each of the files on disk. */
struct ask {
    struct expected_stamp expected; /* about the first */
    enum multi_file multi_file;
    size_t n_questions;
    struct bytes questions[ASK_MAX_QUESTIONS];
    struct appetite appetite;
};

/* For questions that have their sizes, and lie one after another in the buffer. */
static inline void ask_point_into(struct ask *ask, const struct buffer *encoded)
{
    const char *next = encoded->data;
    for (size_t i = 0; i < ask->n_questions; next += ask->questions[i++].size)
        ask->questions[i].data = next;
}

#define ASK_VALUES 5
void ask_encode(struct buffer *out, const struct ask *ask);
void ask_decode(struct cursor *in, struct ask *ask);

struct answer {
    int status;
    bool in_segment;   /* the body is the frame's next descriptor, and only its size is set here */
    struct bytes body; /* the cause, if the status is an error */
};

void answer_encode(struct buffer *out, const struct answer *answer);
void answer_decode(struct cursor *in, struct answer *answer);

/* An answer that nobody asked for. It has succeeded. */
struct extra {
    struct bytes question, body;
};

void extra_encode(struct buffer *out, const struct extra *extra);
struct extra extra_decode(struct cursor *in);
/* Takes the extras of a reply with REPLY_SWMR: at most one, for an empty question. Or no bytes. */
struct bytes newest_chunks_among(struct cursor *in);
