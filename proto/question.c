#include "proto/question.h"

#include "proto/message.h"

void question_write(struct writer *writer, const struct question *question)
{
    static const size_t n_arguments[] = {[QUESTION_CHUNKS] = 1, [QUESTION_READ] = 4};
    write_array(writer, 2 + n_arguments[question->kind]);
    write_uint(writer, question->kind);
    write_text(writer, question->name);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        break;
    case QUESTION_CHUNKS:
        write_uint(writer, question->page);
        break;
    case QUESTION_READ:
        datatype_write(writer, question->type);
        write_bool(writer, question->points);
        write_uint(writer, question->n_selections);
        write_bytes(writer, question->selections.data, question->selections.size);
        break;
    }
}

int question_parse(struct parser *parser, struct bytes encoded, struct question *question)
{
    struct reader reader = parser_start(parser, encoded, REQUEST_MAX_BYTES);
    *question = (struct question){.kind = (enum question_kind)read_uint(&reader, QUESTION_READ)};
    question->name = read_text(&reader, parser->zone);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        break;
    case QUESTION_CHUNKS:
        question->page = read_uint(&reader, UINT64_MAX / CHUNKS_PER_PAGE);
        break;
    case QUESTION_READ:
        question->type = datatype_read(&reader);
        question->points = read_bool(&reader);
        question->n_selections = read_uint(&reader, REQUEST_MAX_BYTES);
        question->selections = read_bytes(&reader);
        reader_require(&reader, question_reads_data(encoded));
        break;
    }
    return parser_status(parser);
}

bool question_reads_data(struct bytes encoded)
{
    /* In the shortest encoding, which reads must use, the kind is the byte after the array's. */
    return encoded.size >= 2 && encoded.data[1] == QUESTION_READ;
}
