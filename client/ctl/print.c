#include "client/ctl/print.h"

#include <string.h>

#include "client/ctl/number.h"

#define LINE_WIDTH 100
/* Columns start as wide as the widest of this many leading elements. */
#define MEASURED_ELEMENTS 10000

struct printer {
    FILE *stream;
    const struct array *array;
    const char *next;
    int cell_width;
};

static int measure_cells(const struct array *array)
{
    size_t size = array->type->size, width = 0;
    size_t n_measured = MIN(array->elements.size / size, MEASURED_ELEMENTS);
    for (size_t i = 0; i < n_measured; i++) {
        struct number_text cell = number_format(array->type, array->elements.data + i * size);
        width = MAX(width, strlen(cell.text));
    }
    return (int)width;
}

static void print_row(struct printer *printer, uint64_t length)
{
    const h5c_datatype *type = printer->array->type;
    int indent = printer->array->rank, column = indent;
    int last_column = LINE_WIDTH - indent - 1; /* leaves room for brackets and a comma */
    for (uint64_t i = 0; i < length && !ferror(printer->stream); i++) {
        struct number_text cell = number_format(type, printer->next);
        printer->next += type->size;
        /* It only ever widens, so that columns line up again after an unmeasured wide element. */
        printer->cell_width = MAX(printer->cell_width, (int)strlen(cell.text));
        if (i > 0 && column + 2 + printer->cell_width > last_column) {
            fprintf(printer->stream, ",\n%*s", indent, "");
            column = indent;
        } else if (i > 0) {
            fputs(", ", printer->stream);
            column += 2;
        }
        fprintf(printer->stream, "%*s", printer->cell_width, cell.text);
        column += printer->cell_width;
    }
}

static void print_axis(struct printer *printer, int axis)
{
    uint64_t length = printer->array->shape[axis];
    int inner_axes = printer->array->rank - 1 - axis;
    fputc('[', printer->stream);
    if (inner_axes == 0)
        print_row(printer, length);
    for (uint64_t i = 0; inner_axes > 0 && i < length && !ferror(printer->stream); i++) {
        if (i > 0)
            fprintf(printer->stream, ",\n%s%*s", inner_axes > 1 ? "\n" : "", axis + 1, "");
        print_axis(printer, axis + 1);
    }
    fputc(']', printer->stream);
}

bool print_array(FILE *stream, const struct array *array)
{
    if (array->elements.size == 0) {
        fputs(array->is_null ? "null" : "[]", stream);
    } else {
        struct printer printer = {stream, array, array->elements.data, measure_cells(array)};
        if (array->rank == 0)
            print_row(&printer, 1);
        else
            print_axis(&printer, 0);
    }
    fputc('\n', stream);
    return !ferror(stream);
}
