#include "client/ctl/columns.h"

#include <string.h>
#include <wchar.h>

#include "client/ctl/element.h"
#include "client/ctl/memory_text.h"
#include "client/ctl/units.h"
#include "proto/util/text.h"

#define GAP "  "
#define LEAST_LAST_WIDTH 16
#define ELLIPSIS "..."

/* Removes the first character, and returns how many cells it takes. */
static size_t take_character(struct bytes *text)
{
    wchar_t character;
    size_t length = mbrtowc(&character, text->data, text->size, &(mbstate_t){0});
    bool is_valid = length > 0 && length <= text->size;
    int cells = is_valid ? wcwidth(character) : 1;
    text->data += is_valid ? length : 1;
    text->size -= is_valid ? length : 1;
    return (size_t)MAX(cells, 0);
}

static size_t width_of(struct bytes text)
{
    size_t width = 0;
    while (text.size > 0)
        width += take_character(&text);
    return width;
}

/* The end of a path says the most. */
static void print_end(FILE *stream, struct bytes text, size_t room)
{
    size_t width = room == SIZE_MAX ? 0 : width_of(text);
    if (width > room) {
        fputs(ELLIPSIS, stream);
        while (text.size > 0 && width + strlen(ELLIPSIS) > room)
            width -= take_character(&text);
    }
    fwrite(text.data, 1, text.size, stream);
}

static struct bytes cell_text(struct memory_text *cell, const struct column *column,
                              const json_t *row)
{
    const json_t *value = json_object_get(row, column->key);
    rewind(cell->stream);
    if (!row)
        fputs(column->title, cell->stream);
    else if (json_is_string(value))
        text_print(cell->stream, bytes_of(json_string_value(value)), "");
    else if (json_is_number(value))
        fputs(format_named(column->key, json_number_value(value)).text, cell->stream);
    else
        fputc('?', cell->stream);
    return memory_text_get(cell);
}

/* With no row, it prints the titles. */
static void print_row(FILE *stream, struct memory_text *cell, const struct column *column,
                      const json_t *row, size_t room)
{
    bool fits = true;
    for (; column[1].title; column++) {
        size_t width = (size_t)abs(column->width);
        fits &= width + strlen(GAP) + LEAST_LAST_WIDTH <= room;
        if (!fits)
            continue;
        struct bytes text = cell_text(cell, column, row);
        size_t used = width_of(text);
        int padding = (int)(width - MIN(width, used));
        fprintf(stream, "%*s%.*s%*s" GAP, column->width > 0 ? padding : 0, "", (int)text.size,
                text.data, column->width < 0 ? padding : 0, "");
        if (room != SIZE_MAX)
            room -= width + strlen(GAP);
    }
    print_end(stream, cell_text(cell, column, row), room);
    fputc('\n', stream);
}

void columns_print(FILE *stream, const struct column *columns, const json_t *rows, size_t most_rows,
                   size_t width)
{
    struct memory_text cell;
    memory_text_open(&cell);
    print_row(stream, &cell, columns, NULL, width);
    for (size_t i = 0; i < json_array_size(rows) && i < most_rows; i++)
        print_row(stream, &cell, columns, json_array_get(rows, i), width);
    memory_text_close(&cell);
}
