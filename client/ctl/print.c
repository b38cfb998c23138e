#include "client/ctl/print.h"

#include "client/ctl/element.h"
#include "client/ctl/memory_text.h"
#include "client/ctl/number.h"
#include "client/ctl/value.h"

#define LINE_WIDTH 100
/* Columns start as wide as the widest of this many leading elements. */
#define MEASURED_ELEMENTS 10000

struct printer {
    FILE *stream;
    const struct array *array;
    const char *next;
    size_t cell_width;
    struct number_text number;
    struct memory_text cell;
};

/* Elements that are short stand in columns. The others get a line each. */
static bool fits_columns(const h5c_datatype *type)
{
    return type->number || complex_part(type);
}

/* Columns only ever widen, so that they line up again after an unmeasured wide element. */
static struct bytes format_cell(struct printer *printer, const char *element)
{
    const h5c_datatype *type = printer->array->type;
    struct bytes cell;
    if (is_number(type)) {
        printer->number = number_format(type, element);
        cell = bytes_of(printer->number.text);
    } else {
        rewind(printer->cell.stream);
        value_print(printer->cell.stream, type, element);
        cell = memory_text_get(&printer->cell);
    }
    printer->cell_width = MAX(printer->cell_width, MIN(cell.size, LINE_WIDTH));
    return cell;
}

static void measure_cells(struct printer *printer)
{
    const struct array *array = printer->array;
    size_t n_measured = MIN(array->elements.size / array->type->size, MEASURED_ELEMENTS);
    for (size_t i = 0; i < n_measured; i++)
        format_cell(printer, array->elements.data + i * array->type->size);
}

static void print_spaces(FILE *stream, size_t count)
{
    while (count-- > 0)
        putc_unlocked(' ', stream);
}

static void break_line(FILE *stream, size_t indent)
{
    fputs(",\n", stream);
    print_spaces(stream, indent);
}

static void print_columns(struct printer *printer, uint64_t length)
{
    FILE *stream = printer->stream;
    size_t indent = (size_t)printer->array->rank, column = indent;
    size_t last_column = LINE_WIDTH - indent - 1; /* leaves room for brackets and a comma */
    for (uint64_t i = 0; i < length && !ferror_unlocked(stream); i++) {
        struct bytes cell = format_cell(printer, printer->next);
        printer->next += printer->array->type->size;
        if (i > 0 && column + 2 + printer->cell_width > last_column) {
            break_line(stream, indent);
            column = indent;
        } else if (i > 0) {
            putc_unlocked(',', stream);
            putc_unlocked(' ', stream);
            column += 2;
        }
        print_spaces(stream, printer->cell_width - MIN(cell.size, printer->cell_width));
        fwrite_unlocked(cell.data, 1, cell.size, stream);
        column += printer->cell_width;
    }
}

static void print_lines(struct printer *printer, uint64_t length)
{
    for (uint64_t i = 0; i < length && !ferror(printer->stream); i++) {
        if (i > 0)
            break_line(printer->stream, (size_t)printer->array->rank);
        value_print(printer->stream, printer->array->type, printer->next);
        printer->next += printer->array->type->size;
    }
}

static void print_axis(struct printer *printer, int axis)
{
    uint64_t length = printer->array->shape[axis];
    int inner_axes = printer->array->rank - 1 - axis;
    fputc('[', printer->stream);
    if (inner_axes == 0)
        (fits_columns(printer->array->type) ? print_columns : print_lines)(printer, length);
    for (uint64_t i = 0; inner_axes > 0 && i < length && !ferror(printer->stream); i++) {
        if (i > 0) {
            fputs(inner_axes > 1 ? ",\n\n" : ",\n", printer->stream);
            print_spaces(printer->stream, (size_t)axis + 1);
        }
        print_axis(printer, axis + 1);
    }
    fputc(']', printer->stream);
}

bool print_array(FILE *stream, const struct array *array)
{
    if (array->elements.size == 0) {
        fputs(array->is_null ? "null" : "[]", stream);
    } else if (array->rank == 0) {
        value_print(stream, array->type, array->elements.data);
    } else {
        struct printer printer = {.stream = stream, .array = array, .next = array->elements.data};
        memory_text_open(&printer.cell);
        if (fits_columns(array->type))
            measure_cells(&printer);
        print_axis(&printer, 0);
        memory_text_close(&printer.cell);
    }
    fputc('\n', stream);
    return !ferror(stream);
}
