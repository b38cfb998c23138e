#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"
#include "client/ctl/fields.h"
#include "client/ctl/npy.h"
#include "client/ctl/output.h"
#include "client/ctl/print.h"
#include "client/ctl/slicing.h"

enum {
    OPTION_NPY = 0x100,
    OPTION_ATTRIBUTE,
    OPTION_FIELDS,
    OPTION_FILL_MISSING,
};

struct arguments {
    const char *file, *dataset, *attribute, *npy;
    struct fields fields;
    unsigned flags;
    bool has_selection;
    struct slicing slicing;
};

static void take_word(struct argp_state *state, const char *word)
{
    struct arguments *arguments = state->input;
    struct slicing_error error;
    if (!arguments->file)
        arguments->file = word;
    else if (!arguments->dataset)
        arguments->dataset = word;
    else if (arguments->has_selection)
        fail_usage(state, "unexpected '%s': put a selection with spaces in quotes", word);
    else if (slicing_parse((struct bytes){word, strlen(word)}, &arguments->slicing, &error))
        arguments->has_selection = true;
    else
        fail_usage(state, "bad selection '%s': %s", word, error.text);
}

static void take_fields(struct argp_state *state, char *list)
{
    struct arguments *arguments = state->input;
    const char *problem = fields_add(&arguments->fields, list);
    if (problem)
        fail_usage(state, "bad --fields: %s", problem);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key >= '0' && key <= '9')
        take_word(state, state->argv[state->next - 1]);
    else if (key == ARGP_KEY_ARG)
        take_word(state, value);
    else if (key == OPTION_NPY && !*value)
        fail_usage(state, "--npy needs a path");
    else if (key == OPTION_NPY)
        arguments->npy = value;
    else if (key == OPTION_ATTRIBUTE && !*value)
        fail_usage(state, "--attribute needs a name");
    else if (key == OPTION_ATTRIBUTE)
        arguments->attribute = value;
    else if (key == OPTION_FIELDS)
        take_fields(state, value);
    else if (key == OPTION_FILL_MISSING)
        arguments->flags |= H5C_FILL_MISSING;
    else if (key == ARGP_KEY_END && arguments->file && arguments->attribute && !arguments->dataset)
        arguments->dataset = "/";
    else if (key == ARGP_KEY_END && !arguments->dataset)
        fail_usage(state, "name a file and a dataset");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* To getopt, the selection "-3:" is the option -3 with the value ":". */
#define DIGIT(digit)                                                                               \
    {                                                                                              \
        .key = '0' + (digit), .arg = "REST", .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL          \
    }

static const struct argp_option options[] = {
    {.name = "npy",
     .key = OPTION_NPY,
     .arg = "OUT",
     .doc = "Write NumPy's .npy format to OUT ('-' is standard output)"},
    {.name = "attribute",
     .key = OPTION_ATTRIBUTE,
     .arg = "NAME",
     .doc = "Read this attribute of DATASET, which may then be any object (default: /)"},
    {.name = "fields",
     .key = OPTION_FIELDS,
     .arg = "A,B",
     .doc = "Read only these fields of a compound, in this order"},
    {.name = "fill-missing",
     .key = OPTION_FILL_MISSING,
     .doc = "Give fill values for a virtual source that is missing or unreadable"},
    DIGIT(0),
    DIGIT(1),
    DIGIT(2),
    DIGIT(3),
    DIGIT(4),
    DIGIT(5),
    DIGIT(6),
    DIGIT(7),
    DIGIT(8),
    DIGIT(9),
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE DATASET [SELECTION]",
    .doc = "Prints a dataset or an attribute, or a part of it.\v"
           "SELECTION is in NumPy's slice syntax: '0:10:2,5,:', '-1' or '...,::-1'.",
};

/* Prints the array, or with a `dtype` saves it. */
static int write_out(const struct arguments *arguments, const struct array *array,
                     const struct npy_dtype *dtype)
{
    struct output output;
    if (!output_open(&output, dtype ? arguments->npy : STANDARD_OUTPUT, arguments->file))
        return EXIT_FAILURE;
    /* The threads of a large read have made stdio lock for every call. */
    __fsetlocking(output.stream, FSETLOCKING_BYCALLER);
    bool complete =
        dtype ? npy_write(output.stream, array, dtype) : print_array(output.stream, array);
    return output_close(&output, complete) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int deliver(const struct arguments *arguments, const struct array *array)
{
    if (!arguments->npy)
        return write_out(arguments, array, NULL);
    struct npy_dtype dtype;
    const char *obstacle = npy_dtype_init(&dtype, array);
    int status = obstacle ? fail("%s: %s: cannot be saved as .npy: %s", arguments->file,
                                 arguments->dataset, obstacle)
                          : write_out(arguments, array, &dtype);
    npy_dtype_deinit(&dtype);
    return status;
}

static int read_and_deliver(const struct invocation *invocation, const struct arguments *arguments)
{
    if (arguments->npy && strcmp(arguments->npy, STANDARD_OUTPUT) == 0 && isatty(STDOUT_FILENO))
        return fail("refusing to write .npy to a terminal: redirect it, or name a file");
    h5c_client *client = command_connect(invocation, ANY_DAEMON);
    if (!client)
        return EXIT_FAILURE;

    h5c_request request = {.file = arguments->file,
                           .dataset = arguments->dataset,
                           .attribute = arguments->attribute,
                           .flags = arguments->flags,
                           .fields = arguments->fields.names,
                           .n_fields = arguments->fields.count};
    request.subscripts = arguments->slicing.subscripts;
    request.n_subscripts = arguments->slicing.n_subscripts;
    int rc = h5c_read(client, &request);
    int status = rc == H5C_OK ? EXIT_SUCCESS : fail_library();
    h5c_disconnect(client);
    if (status == EXIT_SUCCESS) {
        struct array array = array_from_result(&request);
        status = deliver(arguments, &array);
    }
    h5c_release(&request);
    return status;
}

int command_read(struct invocation *invocation)
{
    struct arguments arguments = {.flags = ARRAY_READ_FLAGS};
    command_parse(invocation, &argp, &arguments);
    int status = read_and_deliver(invocation, &arguments);
    fields_deinit(&arguments.fields);
    return status;
}
