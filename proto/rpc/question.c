#include "proto/rpc/question.h"

#include "proto/rpc/message.h"

static void encode_optional_type(struct buffer *out, const h5c_datatype *type)
{
    if (type)
        datatype_encode(out, type);
    else
        encode_nil(out);
}

void question_encode(struct buffer *out, const struct question *question)
{
    static const size_t n_arguments[] = {
        [QUESTION_CHUNKS] = 2,  [QUESTION_READ] = 4,          [QUESTION_CONVERT] = 3,
        [QUESTION_LIST] = 2,    [QUESTION_CHOSEN_CHUNKS] = 2, [QUESTION_PATH] = 0,
        [QUESTION_DETAILS] = 1, [QUESTION_WALK] = 3,          [QUESTION_LINK] = 1};
    bool has_attribute = question->kind == QUESTION_DESCRIBE && question->attribute;
    bool gives_addresses = question->kind == QUESTION_READ && question->gives_addresses;
    encode_array(out, 2 + n_arguments[question->kind] + (has_attribute || question->skips_count) +
                          gives_addresses);
    encode_uint(out, question->kind);
    encode_text(out, question->name);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        if (has_attribute)
            encode_text(out, question->attribute);
        else if (question->skips_count)
            encode_nil(out);
        break;
    case QUESTION_CHUNKS:
        encode_uint(out, question->page);
        encode_uints(out, question->shape, (size_t)question->rank);
        break;
    case QUESTION_READ:
        encode_optional_type(out, question->type);
        encode_bool(out, question->points);
        encode_uint(out, question->n_selections);
        encode_bytes(out, question->selections.data, question->selections.size);
        if (gives_addresses)
            encode_bool(out, true);
        break;
    case QUESTION_CONVERT:
        encode_optional_type(out, question->type);
        encode_optional_type(out, question->from);
        encode_bytes(out, question->elements.data, question->elements.size);
        break;
    case QUESTION_LIST:
        encode_uint(out, question->order);
        encode_uint(out, question->page);
        break;
    case QUESTION_CHOSEN_CHUNKS:
        encode_bytes(out, question->chosen.data, question->chosen.size);
        encode_uints(out, question->shape, (size_t)question->rank);
        break;
    case QUESTION_DETAILS:
        encode_uint(out, question->aspect);
        break;
    case QUESTION_WALK:
        encode_uint(out, question->walk.flags);
        encode_uint(out, question->walk.chunk_pages);
        encode_uint(out, question->walk.most_answers);
        break;
    case QUESTION_LINK:
        encode_text(out, question->link);
        break;
    case QUESTION_PATH:
        break;
    }
}

static const h5c_datatype *decode_optional_number_type(struct cursor *in)
{
    if (decode_nil(in))
        return NULL;
    const h5c_datatype *type = datatype_decode(in, in->parser->zone);
    return cursor_require(in, type && type->type_class <= H5C_CLASS_FLOAT) ? type : NULL;
}

static void decode_shape(struct cursor *in, struct question *question)
{
    uint64_t *shape = cursor_allocate(in, in->parser->zone, H5C_MAX_RANK, sizeof *shape);
    question->rank = shape ? (int)decode_uints(in, shape, H5C_MAX_RANK) : 0;
    question->shape = question->rank > 0 ? shape : NULL;
}

int question_parse(struct parser *parser, struct bytes encoded, struct question *question)
{
    struct cursor in = parser_start(parser, encoded, REQUEST_MAX_VALUES);
    *question = (struct question){.kind = (enum question_kind)decode_uint(&in, QUESTION_LINK)};
    question->name = decode_text(&in, parser->zone);
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        question->skips_count = in.left && decode_nil(&in);
        question->attribute =
            in.left && !question->skips_count ? decode_text(&in, parser->zone) : NULL;
        break;
    case QUESTION_CHUNKS:
        question->page = decode_uint(&in, UINT64_MAX / CHUNKS_PER_PAGE);
        if (in.left)
            decode_shape(&in, question);
        break;
    case QUESTION_READ:
        question->type = decode_optional_number_type(&in);
        question->points = decode_bool(&in);
        question->n_selections = decode_uint(&in, REQUEST_MAX_BYTES);
        question->selections = decode_bytes(&in);
        question->gives_addresses = in.left && decode_bool(&in);
        cursor_require(&in, question_reads_data(encoded));
        break;
    case QUESTION_CONVERT:
        question->type = decode_optional_number_type(&in);
        question->from = decode_optional_number_type(&in);
        question->elements = decode_bytes(&in);
        cursor_require(&in, question_reads_data(encoded) && (question->type || !question->from));
        break;
    case QUESTION_LIST:
        question->order = (h5c_order)decode_uint(&in, NATIVE_ATTRIBUTES);
        question->page = decode_uint(&in, order_is_native(question->order) ? 0 : UINT32_MAX);
        break;
    case QUESTION_CHOSEN_CHUNKS:
        question->chosen = decode_bytes(&in);
        cursor_require(&in, question->chosen.size > 0 &&
                                question->chosen.size % sizeof(uint64_t) == 0 &&
                                question->chosen.size <= CHUNKS_PER_PAGE * sizeof(uint64_t));
        decode_shape(&in, question);
        break;
    case QUESTION_DETAILS:
        question->aspect = (enum aspect)decode_uint(&in, ASPECT_SIZES);
        break;
    case QUESTION_WALK:
        question->walk.flags = (unsigned)decode_uint(&in, WALK_ALL_FLAGS);
        question->walk.chunk_pages = decode_uint(&in, WALK_MAX_CHUNK_PAGES);
        question->walk.most_answers = decode_uint(&in, UINT64_MAX);
        break;
    case QUESTION_LINK:
        question->link = decode_text(&in, parser->zone);
        break;
    default:
        cursor_require(&in, question->kind == QUESTION_PATH);
    }
    return parser_status(parser);
}

/* Questions use msgpack's shortest encoding, so the kind is the byte after the array's header. */
bool question_is(struct bytes encoded, enum question_kind kind)
{
    return encoded.size >= 2 && (encoded.data[0] & 0xf0) == 0x90 && encoded.data[1] == (char)kind;
}

bool question_reads_data(struct bytes encoded)
{
    return question_is(encoded, QUESTION_READ) || question_is(encoded, QUESTION_CONVERT);
}

struct bytes question_alternative(struct bytes encoded)
{
    static const char uncounted[] = "\x93\x00\xc4\x00\xc0", counted[] = "\x92\x00\xc4\x00";
    bool has_one =
        encoded.size == sizeof uncounted - 1 && !memcmp(encoded.data, uncounted, encoded.size);
    return (struct bytes){counted, has_one ? sizeof counted - 1 : 0};
}
