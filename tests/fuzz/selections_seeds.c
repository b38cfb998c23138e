#include <string.h>

#include "h5ctypes.h"
#include "tests/fuzz/fuzz.h"

static void save(const char *lengths, size_t rank, const char *text, size_t n_copies)
{
    struct buffer seed = {0};
    buffer_append(&seed, lengths, rank);
    end_part(&seed);
    while (n_copies-- > 0)
        buffer_append(&seed, text, strlen(text));
    seed_save(&seed);
}

void seeds_write(void)
{
    static const char *const texts[] = {
        "",           "0:10:2,5,:",          "[..., -1]",
        "(::-1, 2,)", " +1 : -2 , ...,::-3", "-99999999999999999999::9223372036854775807",
    };
    for (size_t i = 0; i < LENGTH(texts); i++)
        save((char[]){11, 6, 4}, 3, texts[i], 1);
    char lengths[H5C_MAX_RANK];
    memset(lengths, 1, sizeof lengths);
    lengths[H5C_MAX_RANK - 1] = 5;
    save(lengths, sizeof lengths, "::-1,", H5C_MAX_RANK);
}
