#include "proto/util/text.h"

#include <stdlib.h>

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The bidirectional overrides, which would reorder the rest of a line. */
static bool reorders_text(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_print(FILE *stream, struct bytes text, const char *also_escaped)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    for (size_t at = 0, length; at < text.size; at += length) {
        const char *next = text.data + at;
        wchar_t character;
        length = mbrtowc(&character, next, text.size - at, &(mbstate_t){0});
        if (length > 0 && length <= text.size - at && iswprint((wint_t)character) &&
            !reorders_text(character)) {
            if (length == 1 && strchr(also_escaped, *next))
                fputc('\\', stream);
            fwrite(next, 1, length, stream);
            continue;
        }
        length = 1;
        if (*next == '\n' || *next == '\t')
            fputs(*next == '\n' ? "\\n" : "\\t", stream);
        else
            fprintf(stream, "\\x%02x", (unsigned char)*next);
    }
    uselocale(previous);
}

char *path_join(struct bytes parent, const char *name)
{
    bool needs_slash = parent.size > 0 && parent.data[parent.size - 1] != '/';
    char *path = malloc(parent.size + strlen(name) + sizeof "/");
    if (path)
        stpcpy(stpcpy(mempcpy(path, parent.data, parent.size), needs_slash ? "/" : ""), name);
    return path;
}
