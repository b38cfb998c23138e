/* A filter plugin that leaves data as it is. When it decodes, its parameter says how to misbehave.
 */
#include <H5PLextern.h>
#include <signal.h>

#include "proto/base.h"

#define FILTER_ID 400 /* in the range that is set aside for tests */
#define SLOW_TIME (20 * MILLISECOND)

enum fault {
    CRASH = 1,
    BE_SLOW,
};

static size_t filter(unsigned flags, size_t n_parameters, const unsigned parameters[], size_t size,
                     size_t *room, void **buffer) /* NOLINT(readability-non-const-parameter) */
{
    (void)room, (void)buffer;
    unsigned fault = flags & H5Z_FLAG_REVERSE && n_parameters > 0 ? parameters[0] : 0;
    if (fault == CRASH) {
        signal(SIGSEGV, SIG_DFL); /* or a sanitizer would report it */
        raise(SIGSEGV);
    }
    int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SLOW_TIME;
    while (fault == BE_SLOW && clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
        continue;
    return size;
}

H5PL_type_t H5PLget_plugin_type(void)
{
    return H5PL_TYPE_FILTER;
}

const void *H5PLget_plugin_info(void)
{
    static const H5Z_class2_t description = {.version = H5Z_CLASS_T_VERS,
                                             .id = FILTER_ID,
                                             .encoder_present = 1,
                                             .decoder_present = 1,
                                             .name = "faulty",
                                             .filter = filter};
    return &description;
}
