#include "client/ctl/format/tabulate.h"

#include <wchar.h>

#include "proto/util/text.h"

#define GAP "  "
#define LEAST_LAST_WIDTH 16
#define ELLIPSIS "..."

struct display_unit {
    const char *name;
    double size;
    int decimals;
};

/* Uses the largest of `units`, which ascend, that is no more than the amount. */
static struct quantity format_in(const struct display_unit *units, size_t n_units, double amount)
{
    const struct display_unit *unit = &units[n_units - 1];
    while (unit > units && amount < unit->size)
        unit--;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit->decimals, amount / unit->size,
             unit->name);
    return result;
}

static struct quantity format_bytes(double bytes)
{
    static const struct display_unit units[] = {
        {"B", 1, 0},        {"KiB", 0x1p10, 1}, {"MiB", 0x1p20, 1},
        {"GiB", 0x1p30, 1}, {"TiB", 0x1p40, 1}, {"PiB", 0x1p50, 1},
    };
    return format_in(units, LENGTH(units), bytes);
}

struct quantity format_seconds(double seconds)
{
    static const struct display_unit units[] = {
        {"us", 1e-6, 1}, {"ms", 1e-3, 1}, {"s", 1, 1},
        {"min", 60, 1},  {"h", 3600, 1},  {"days", 86400, 1},
    };
    return seconds == 0 ? (struct quantity){"0 s"} : format_in(units, LENGTH(units), seconds);
}

struct quantity format_rate(double share)
{
    /* "100.0 %" would hide that something missed. */
    double percent = share < 1 ? MIN(share * 100, 99.9) : share * 100;
    struct quantity result;
    snprintf(result.text, sizeof result.text, "%.1f %%", percent);
    return result;
}

struct quantity format_named(const char *name, double amount)
{
    if (text_ends_with(name, "_bytes"))
        return format_bytes(amount);
    if (text_ends_with(name, "_rate"))
        return format_rate(amount);
    if (text_ends_with(name, "_seconds"))
        return format_seconds(amount);
    struct quantity result;
    if (text_ends_with(name, "_bytes_per_second"))
        snprintf(result.text, sizeof result.text, "%.40s/s", format_bytes(amount).text);
    else if (text_ends_with(name, "_per_second"))
        snprintf(result.text, sizeof result.text, "%.*f/s", amount > 0 && amount < 10, amount);
    else
        snprintf(result.text, sizeof result.text, "%.16g", amount);
    return result;
}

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

/* Prints the end of a text that is too long, since the end of a path says the most. */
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

static struct bytes cell_text(struct memory_text *cell, const struct text_column *column,
                              const json_t *row)
{
    const json_t *value = json_object_get(row, column->key);
    rewind(cell->stream);
    if (!row)
        fputs(column->title, cell->stream);
    else if (json_is_string(value))
        text_print(cell->stream, bytes_of_text(json_string_value(value)), "");
    else if (json_is_number(value))
        fputs(format_named(column->key, json_number_value(value)).text, cell->stream);
    else
        fputc('?', cell->stream);
    return memory_text_get(cell);
}

/* If `row` is NULL, prints the titles. */
static void print_row(FILE *stream, struct memory_text *cell, const struct text_column *column,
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

void columns_print(FILE *stream, const struct text_column *columns, const json_t *rows,
                   size_t most_rows, size_t width)
{
    struct memory_text cell;
    memory_text_open(&cell);
    print_row(stream, &cell, columns, NULL, width);
    for (size_t i = 0; i < json_array_size(rows) && i < most_rows; i++)
        print_row(stream, &cell, columns, json_array_get(rows, i), width);
    memory_text_close(&cell);
}
