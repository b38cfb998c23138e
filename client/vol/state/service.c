#include "client/vol/state/service.h"

#include "client/vol/hdf5/calls.h"
#include "proto/model/status.h"
#include "proto/rpc/message.h"
#include "proto/util/table.h"
#include "proto/wire/endpoint.h"

#define TIMEOUT_MS 2000
#define REST_TIME (5 * SECOND)
/* After this long, a request to learn is presumed lost, or to be about an earlier version. */
#define LEARNING_TIME (10 * SECOND)
#define REMEMBERED_REQUESTS 16384
/* The first files get thorough walks: the program may not have shown yet that it browses. */
#define THOROUGH_WALKS 8
/* Requests this close together form a burst. In a long burst, they are sent in batches. */
#define BURST_GAP (2 * MILLISECOND)
#define BATCH_SIZE 32
/* A program that takes less for a batch does little but open files, which a worker would slow. */
#define QUICK_BATCH_TIME (5 * MILLISECOND)
/* A file that recurs after this many requests shows that the program loops over its files. */
#define LEAST_EPOCH 256
#define ANSWERS_TO_READ 384
#define ANSWERS_TO_BROWSE 12288

static h5c_client *client;
static int64_t resting_until;
static bool has_browsed, has_epochs;
static uint64_t n_requests, n_sent, n_in_burst, n_waited_for;
static int64_t last_request_at, last_sent_at;
static struct learning_request {
    uint64_t key, number;
    int64_t made_at;
    bool was_put_off;
} requests[REMEMBERED_REQUESTS];

static void rest(void)
{
    resting_until = clock_ns(CLOCK_MONOTONIC_COARSE) + REST_TIME;
}

static bool program_has_filter(unsigned id)
{
    struct quiet quiet = quiet_begin();
    htri_t is_available = hdf5.H5Zfilter_avail((H5Z_filter_t)id);
    quiet_end(quiet);
    return is_available > 0;
}

h5c_client *service_client(void)
{
    if (resting_until && clock_ns(CLOCK_MONOTONIC_COARSE) < resting_until)
        return NULL;
    resting_until = 0;
    if (client)
        return client;
    if (h5c_connect(&client, &(h5c_options){.no_start = true, .timeout_ms = TIMEOUT_MS}))
        rest();
    else
        tools_check_filters(client, program_has_filter);
    return client;
}

fallback service_fallback(int status, fallback otherwise)
{
    switch (status) {
    case H5C_OK:
        return ANSWERED;
    case H5C_ERR_NO_DAEMON:
    case H5C_ERR_TIMEOUT:
    case H5C_ERR_PROTOCOL:
        rest();
        return NATIVE_FOR_UNKNOWN;
    case STATUS_UNKNOWN:
        return NATIVE_FOR_UNKNOWN;
    case H5C_ERR_BUSY:
    case H5C_ERR_CHANGED:
    case H5C_ERR_REWRITTEN:
        return NATIVE_FOR_WRITER;
    default:
        return otherwise;
    }
}

void service_note_browsing(void)
{
    has_browsed = true;
}

static uint64_t key_for(const char *file, const char *path, bool browses)
{
    return hash_bytes(file, strlen(file)) + 2 * hash_bytes(path, strlen(path)) + browses;
}

/*
 * The daemon drops background asks that it has no descriptors for. A program that loops over its
 * files would miss on the same ones in every epoch, so it waits for as many asks as were dropped.
 */
static bool must_wait(void)
{
    return has_epochs && tools_count(client, COUNT_DROPPED_ASKS, 0) > n_waited_for;
}

static void send_requests(void)
{
    if (n_sent == n_requests)
        return;
    int64_t now = monotonic_ns();
    bool is_quick = n_in_burst >= BATCH_SIZE && now - last_sent_at < QUICK_BATCH_TIME;
    enum ask_mode mode = must_wait() ? ASK_WAIT : is_quick ? ASK_IN_BURST : ASK_BACKGROUND;
    last_sent_at = now;
    n_waited_for += mode == ASK_WAIT ? n_requests - n_sent : 0;
    int rc = tools_learn(client, NULL, -1, NULL, 0, mode);
    if (rc == STATUS_AGAIN)
        tools_count(client, COUNT_DROPPED_ASKS, n_requests - n_sent);
    n_sent = n_requests;
    service_fallback(rc, ANSWERED);
}

__attribute__((destructor)) void service_finish(void)
{
    n_in_burst = 0;
    has_epochs = false;
    send_requests();
}

/* The last request under this key, unless it is too old to count. */
static const struct learning_request *find_request(uint64_t key)
{
    const struct learning_request *request = &requests[key % REMEMBERED_REQUESTS];
    if (request->key != key)
        return NULL;
    has_epochs |= n_requests - request->number >= LEAST_EPOCH;
    return clock_ns(CLOCK_MONOTONIC_COARSE) - request->made_at < LEARNING_TIME ? request : NULL;
}

bool service_has_asked(const char *file)
{
    const struct learning_request *request = find_request(key_for(file, "", false));
    if (!request)
        request = find_request(key_for(file, "", true));
    if (request && !must_wait()) {
        n_in_burst = 0;
        send_requests();
    }
    return request && !request->was_put_off;
}

/* Listings and attributes go with such a daemon, so they pay only for a file that is met again. */
bool service_would_forget(void)
{
    return has_browsed && getenv(BRIEF_DAEMON_VARIABLE);
}

void service_learn(const char *file, int fd, const char *const *paths, size_t n_paths,
                   bool goes_below)
{
    if (!service_client())
        return;
    bool browses = has_browsed || n_requests < THOROUGH_WALKS;
    struct walk_scope scope = {.flags = WALK_LAYOUTS | WALK_CHUNKS | WALK_HEADERS | WALK_ABOVE |
                                        (browses ? WALK_NATIVE_LISTINGS | WALK_SIZES : 0) |
                                        (goes_below ? WALK_BELOW : 0),
                               .chunk_pages = 1,
                               .most_answers = browses ? ANSWERS_TO_BROWSE : ANSWERS_TO_READ};
    struct question walks[MOST_PATHS_TO_LEARN];
    size_t n = 0;
    for (size_t i = 0; i < MIN(n_paths, LENGTH(walks)); i++) {
        uint64_t key = key_for(file, paths[i], browses);
        const struct learning_request *earlier = find_request(key);
        bool is_due = !earlier || earlier->was_put_off ||
                      (must_wait() && n_requests - earlier->number >= LEAST_EPOCH);
        if (!is_due)
            continue;
        struct learning_request *request = &requests[key % REMEMBERED_REQUESTS];
        bool puts_off = request->key != key && service_would_forget();
        *request =
            (struct learning_request){key, n_requests, clock_ns(CLOCK_MONOTONIC_COARSE), puts_off};
        if (puts_off)
            continue;
        walks[n++] = (struct question){QUESTION_WALK, paths[i], .walk = scope};
    }
    if (n == 0)
        return;
    tools_learn(client, file, fd, walks, n, ASK_NOTHING);
    int64_t now = monotonic_ns();
    n_in_burst = now - last_request_at < BURST_GAP ? n_in_burst + 1 : 0;
    if (++n_requests - n_sent == BATCH_SIZE || n_in_burst < BATCH_SIZE)
        send_requests();
    last_request_at = monotonic_ns();
}
