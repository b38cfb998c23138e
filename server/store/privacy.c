#include "server/store/privacy.h"

#include "proto/model/layout.h"
#include "proto/model/walk_summary.h"
#include "proto/rpc/question.h"

/* The one cause that is known to quote nothing from the file. */
#define PLAIN_CAUSE "nothing in the file has that name"
#define ZONE_BYTES 512

static bool is_plain(const struct layout *layout)
{
    if (layout->kind != H5C_DATASET)
        return layout->kind == H5C_GROUP || layout->kind == H5C_NAMED_DATATYPE;
    /* Only a numeric fill value is safe: any other can be text, or the path of a reference. */
    bool has_plain_fill = layout->fill.size == 0 || layout->type->type_class <= H5C_CLASS_COMPLEX;
    return has_plain_fill && (layout->storage == H5C_CONTIGUOUS || layout->storage == H5C_CHUNKED);
}

static enum disclosure classify_layout(struct parser *parser, struct bytes body)
{
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_BYTES))
        return NOT_FOR_DISK;
    struct layout layout;
    enum disclosure disclosure = NOT_FOR_DISK;
    if (layout_parse(parser, body, &zone, &layout) == H5C_OK)
        disclosure = is_plain(&layout) ? DISCLOSES_PLACES : DISCLOSES_CONTENTS;
    msgpack_zone_destroy(&zone);
    return disclosure;
}

/* Empty details are not stored: a daemon with another libhdf5 might be able to give them. */
static enum disclosure classify_details(struct parser *parser, enum aspect aspect,
                                        struct bytes body)
{
    if (aspect != ASPECT_HEADER || body.size == 0)
        return body.size == 0 ? NOT_FOR_DISK : DISCLOSES_PLACES;
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_BYTES))
        return NOT_FOR_DISK;
    struct details details;
    enum disclosure disclosure = NOT_FOR_DISK;
    if (details_parse(parser, aspect, body, &zone, &details) == H5C_OK)
        disclosure = *details.comment ? DISCLOSES_CONTENTS : DISCLOSES_PLACES;
    msgpack_zone_destroy(&zone);
    return disclosure;
}

enum disclosure privacy_classify(struct parser *parser, struct bytes question,
                                 const struct answer *answer)
{
    struct question asked;
    bool is_missing = answer->status == H5C_ERR_NO_DATASET;
    if ((answer->status && !is_missing) || question_parse(parser, question, &asked))
        return NOT_FOR_DISK;
    if (asked.kind == QUESTION_CHUNKS)
        return is_missing ? NOT_FOR_DISK : DISCLOSES_PLACES;
    if (asked.kind == QUESTION_LIST || asked.kind == QUESTION_LINK)
        return DISCLOSES_CONTENTS;
    /* A summary stands for all its walk's answers, so only a store that keeps contents gets it. */
    struct walk_summary summary;
    if (asked.kind == QUESTION_WALK && !is_missing)
        return walk_summary_parse(parser, answer->body, &summary) || summary.status
                   ? NOT_FOR_DISK
                   : DISCLOSES_CONTENTS;
    if (asked.kind == QUESTION_DETAILS && !is_missing)
        return classify_details(parser, asked.aspect, answer->body);
    if (asked.kind != QUESTION_DESCRIBE)
        return NOT_FOR_DISK;
    if (asked.attribute)
        return DISCLOSES_CONTENTS;
    if (!is_missing)
        return classify_layout(parser, answer->body);
    bool has_plain_cause = answer->body.size == strlen(PLAIN_CAUSE) &&
                           memcmp(answer->body.data, PLAIN_CAUSE, answer->body.size) == 0;
    return has_plain_cause ? DISCLOSES_PLACES : DISCLOSES_CONTENTS;
}
