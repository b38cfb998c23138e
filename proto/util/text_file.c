#include "proto/util/text_file.h"

#include <errno.h>
#include <stdio.h>

/* glibc's iconv, declared here because conda's <iconv.h> redirects the names to libiconv. */
void *iconv_open(const char *to_code, const char *from_code);
size_t iconv(void *converter, char **from, size_t *left, char **to, size_t *room);
int iconv_close(void *converter);

static const char *read_stream(FILE *stream, struct buffer *content)
{
    do {
        char *room = buffer_reserve(content, BUFSIZ + 1);
        if (!room)
            return strerror(ENOMEM);
        content->size += fread(room, 1, BUFSIZ, stream);
        content->data[content->size] = '\0';
    } while (!feof(stream) && !ferror(stream));
    return ferror(stream) ? strerror(errno) : NULL;
}

static const char *decode_utf16(struct buffer *content)
{
    if (content->size < 2 ||
        (memcmp(content->data, "\xff\xfe", 2) != 0 && memcmp(content->data, "\xfe\xff", 2) != 0))
        return NULL;
    void *converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return strerror(errno);
    struct buffer decoded = {0};
    size_t left = content->size, room = 2 * content->size;
    char *from = content->data, *to = buffer_reserve(&decoded, room + 1);
    bool is_valid = to && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (!to)
        return strerror(ENOMEM);
    *to = '\0';
    decoded.size = (size_t)(to - decoded.data);
    buffer_deinit(content);
    *content = decoded;
    return is_valid ? NULL : "it starts as UTF-16, but is not";
}

const char *text_file_load(const char *path, const char *if_nuls, struct buffer *content)
{
    FILE *stream = path ? fopen(path, "re") : stdin;
    if (!stream)
        return strerror(errno);
    const char *problem = read_stream(stream, content);
    if (path)
        fclose(stream);
    if (problem || !if_nuls || (problem = decode_utf16(content)))
        return problem;
    return strlen(content->data) < content->size ? if_nuls : NULL;
}
