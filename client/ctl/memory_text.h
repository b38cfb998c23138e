/* Text that is printed into memory. */
#ifndef CTL_MEMORY_TEXT_H
#define CTL_MEMORY_TEXT_H

#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

#include "client/ctl/command.h"

struct memory_text {
    FILE *stream;
    char *data;
    size_t size;
};

static inline FILE *memory_text_open(struct memory_text *text)
{
    text->stream = allocated(open_memstream(&text->data, &text->size));
    __fsetlocking(text->stream, FSETLOCKING_BYCALLER);
    return text->stream;
}

/* What has been printed since the stream was opened or rewound. It lasts until the next write. */
static inline struct bytes memory_text_get(struct memory_text *text)
{
    bool complete = fflush(text->stream) == 0 && !ferror(text->stream);
    return (struct bytes){allocated(complete ? text->data : NULL), text->size};
}

static inline void memory_text_close(struct memory_text *text)
{
    fclose(text->stream);
    free(text->data);
}

#endif
