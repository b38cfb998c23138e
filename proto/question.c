#include "proto/question.h"

#include "proto/message.h"

static void write_optional_type(struct writer *writer, const h5c_datatype *type)
{
    if (type)
        datatype_write(writer, type);
    else
        write_nil(writer);
}

void question_write(struct writer *writer, const struct question *question)
{
    static const size_t n_arguments[] = {
        [QUESTION_CHUNKS] = 2, [QUESTION_READ] = 4, [QUESTION_CONVERT] = 3, [QUESTION_LIST] = 2};
    bool has_attribute = question->kind == QUESTION_DESCRIBE && question->attribute;
    write_array(writer, 2 + n_arguments[question->kind] + has_attribute);
    write_uint(writer, question->kind);
    write_text(writer, question->name);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        if (has_attribute)
            write_text(writer, question->attribute);
        break;
    case QUESTION_CHUNKS:
        write_uint(writer, question->page);
        write_uints(writer, question->shape, (size_t)question->rank);
        break;
    case QUESTION_READ:
        write_optional_type(writer, question->type);
        write_bool(writer, question->points);
        write_uint(writer, question->n_selections);
        write_bytes(writer, question->selections.data, question->selections.size);
        break;
    case QUESTION_CONVERT:
        write_optional_type(writer, question->type);
        write_optional_type(writer, question->from);
        write_bytes(writer, question->elements.data, question->elements.size);
        break;
    case QUESTION_LIST:
        write_uint(writer, question->order);
        write_uint(writer, question->page);
        break;
    }
}

static const h5c_datatype *read_optional_number_type(struct reader *reader)
{
    if (read_nil(reader))
        return NULL;
    const h5c_datatype *type = datatype_read(reader, reader->parser->zone);
    return reader_require(reader, type && type->type_class <= H5C_CLASS_FLOAT) ? type : NULL;
}

static void read_shape(struct reader *reader, struct question *question)
{
    uint64_t *shape = reader_allocate(reader, reader->parser->zone, H5C_MAX_RANK, sizeof *shape);
    question->rank = shape ? (int)read_uints(reader, shape, H5C_MAX_RANK) : 0;
    question->shape = question->rank > 0 ? shape : NULL;
}

int question_parse(struct parser *parser, struct bytes encoded, struct question *question)
{
    struct reader reader = parser_start(parser, encoded, REQUEST_MAX_VALUES);
    *question = (struct question){.kind = (enum question_kind)read_uint(&reader, QUESTION_LIST)};
    question->name = read_text(&reader, parser->zone);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        question->attribute = reader.left ? read_text(&reader, parser->zone) : NULL;
        break;
    case QUESTION_CHUNKS:
        question->page = read_uint(&reader, UINT64_MAX / CHUNKS_PER_PAGE);
        if (reader.left)
            read_shape(&reader, question);
        break;
    case QUESTION_READ:
        question->type = read_optional_number_type(&reader);
        question->points = read_bool(&reader);
        question->n_selections = read_uint(&reader, REQUEST_MAX_BYTES);
        question->selections = read_bytes(&reader);
        reader_require(&reader, question_reads_data(encoded));
        break;
    case QUESTION_CONVERT:
        question->type = read_optional_number_type(&reader);
        question->from = read_optional_number_type(&reader);
        question->elements = read_bytes(&reader);
        reader_require(&reader,
                       question_reads_data(encoded) && (question->type || !question->from));
        break;
    case QUESTION_LIST:
        question->order = (h5c_order)read_uint(&reader, H5C_ATTRIBUTES);
        question->page = read_uint(&reader, UINT32_MAX);
        break;
    }
    return parser_status(parser);
}

bool question_reads_data(struct bytes encoded)
{
    /* In the shortest encoding, which these must use, the kind is the byte after the array's. */
    return encoded.size >= 2 && (encoded.data[0] & 0xf0) == 0x90 &&
           (encoded.data[1] == QUESTION_READ || encoded.data[1] == QUESTION_CONVERT);
}
