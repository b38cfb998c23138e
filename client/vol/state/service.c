#include "client/vol/state/service.h"

#include "proto/model/status.h"
#include "proto/rpc/message.h"
#include "proto/util/table.h"

#define TIMEOUT_MS 2000
#define REST_TIME (5 * SECOND)
/* After this, a request to learn is taken for lost, or for one about an earlier version. */
#define LEARNING_TIME (10 * SECOND)
#define REMEMBERED_REQUESTS 16384
/* Before a program has shown what it does, and for one that reads only a few files. */
#define THOROUGH_STUDIES 8
/* In a long burst, they are saved up. */
#define BURST_GAP (2 * MILLISECOND)
#define LESSONS_AT_ONCE 32
#define OBJECTS_TO_READ 128
#define OBJECTS_TO_BROWSE 2048

static h5c_client *client;
static int64_t resting_until;
static bool has_browsed;
static unsigned n_studies, n_in_burst, n_unsent;
static int64_t last_lesson_at;
static struct learning_request {
    uint64_t key;
    int64_t made_at;
} requests[REMEMBERED_REQUESTS];

static void rest(void)
{
    resting_until = clock_ns(CLOCK_MONOTONIC_COARSE) + REST_TIME;
}

h5c_client *service_client(void)
{
    if (resting_until && clock_ns(CLOCK_MONOTONIC_COARSE) < resting_until)
        return NULL;
    resting_until = 0;
    if (!client && h5c_connect(&client, &(h5c_options){.no_start = true, .timeout_ms = TIMEOUT_MS}))
        rest();
    return client;
}

fallback service_judge(int status, fallback otherwise)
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

void service_count(enum reader_counter counter)
{
    if (service_client())
        tools_count(client, counter);
}

void service_note_browsing(void)
{
    has_browsed = true;
}

static uint64_t key_for(const char *file, const char *path, bool browses)
{
    return hash_bytes(file, strlen(file)) + 2 * hash_bytes(path, strlen(path)) + browses;
}

static bool was_requested(uint64_t key)
{
    const struct learning_request *request = &requests[key % REMEMBERED_REQUESTS];
    return request->key == key &&
           clock_ns(CLOCK_MONOTONIC_COARSE) - request->made_at < LEARNING_TIME;
}

bool service_has_asked(const char *file)
{
    return was_requested(key_for(file, "", false)) || was_requested(key_for(file, "", true));
}

static void send_lessons(void)
{
    if (n_unsent > 0)
        tools_send_lessons(client, n_in_burst >= LESSONS_AT_ONCE);
    n_unsent = 0;
}

__attribute__((destructor)) void service_end_burst(void)
{
    n_in_burst = 0;
    send_lessons();
}

void service_learn(const char *file, const char *const *paths, size_t n_paths, bool goes_below)
{
    struct question studies[MOST_PATHS_TO_LEARN];
    bool browses = has_browsed || n_studies < THOROUGH_STUDIES;
    size_t n = 0;
    for (size_t i = 0; i < MIN(n_paths, LENGTH(studies)); i++) {
        uint64_t key = key_for(file, paths[i], browses);
        if (was_requested(key))
            continue;
        requests[key % REMEMBERED_REQUESTS] =
            (struct learning_request){key, clock_ns(CLOCK_MONOTONIC_COARSE)};
        studies[n++] = (struct question){QUESTION_STUDY, .name = paths[i], .browses = browses,
                                         .most_answers = !goes_below ? 1
                                                         : browses   ? OBJECTS_TO_BROWSE
                                                                     : OBJECTS_TO_READ};
    }
    n_studies += n > 0 && n_studies < THOROUGH_STUDIES;
    if (n == 0 || !service_client())
        return;
    tools_add_lesson(client, file, studies, n);
    int64_t now = monotonic_ns();
    n_in_burst = now - last_lesson_at < BURST_GAP ? n_in_burst + 1 : 0;
    last_lesson_at = now;
    if (++n_unsent == LESSONS_AT_ONCE || n_in_burst < LESSONS_AT_ONCE)
        send_lessons();
}
