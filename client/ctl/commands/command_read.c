#include "client/ctl/base/output.h"
#include "client/ctl/base/slicing.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/notation.h"
#include "client/ctl/format/npy.h"

enum {
    OPTION_NPY = OPTION_OWN,
    OPTION_ATTRIBUTE,
    OPTION_FIELDS,
    OPTION_FILL_MISSING,
};

struct read_arguments {
    const char *file, *dataset, *attribute, *npy;
    VECTOR(const char *) fields;
    unsigned flags;
    bool has_selection;
    struct slicing slicing;
};

static void take_word(struct argp_state *state, const char *word)
{
    struct read_arguments *arguments = state->input;
    struct slicing_error error;
    if (!arguments->file)
        arguments->file = word;
    else if (!arguments->dataset)
        arguments->dataset = word;
    else if (arguments->has_selection)
        fail_usage(state, "unexpected '%s': put a selection with spaces in quotes", word);
    else if (slicing_parse(bytes_of_text(word), &arguments->slicing, &error))
        arguments->has_selection = true;
    else
        fail_usage(state, "bad selection '%s': %s", word, error.text);
}

/* Cuts off the next name, without the spaces around it. A backslash escapes the next character. */
static const char *take_name(char **rest)
{
    char *name = *rest + strspn(*rest, " "), *in = name, *out = name, *end = name;
    for (; *in && *in != ','; in++) {
        bool escaped = in[0] == '\\' && in[1];
        in += escaped;
        *out++ = *in;
        if (escaped || *in != ' ')
            end = out;
    }
    *rest = *in ? in + 1 + strspn(in + 1, " ") : in;
    *end = '\0';
    return name;
}

static void take_fields(struct argp_state *state, char *list)
{
    struct read_arguments *arguments = state->input;
    do {
        const char *name = take_name(&list);
        if (!*name)
            fail_usage(state, "bad --fields: a name is empty");
        for (size_t i = 0; i < arguments->fields.count; i++)
            if (strcmp(arguments->fields.items[i], name) == 0)
                fail_usage(state, "bad --fields: a name comes twice");
        PUSH(&arguments->fields, name);
    } while (*list);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct read_arguments *arguments = state->input;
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
#define DIGIT(key) {NULL, key, "REST", .flags = OPTION_HIDDEN | OPTION_ARG_OPTIONAL},
#define DIGITS(X) X('0') X('1') X('2') X('3') X('4') X('5') X('6') X('7') X('8') X('9')

static const struct argp_option options[] = {
    {"npy", OPTION_NPY, "OUT", .doc = "Write NumPy's .npy format to OUT ('-' is standard output)"},
    {"attribute", OPTION_ATTRIBUTE, "NAME",
     .doc = "Read this attribute of DATASET, which may then be any object (default: /)"},
    {"fields", OPTION_FIELDS, "A,B", .doc = "Read only these fields of a compound, in this order"},
    {"fill-missing", OPTION_FILL_MISSING,
     .doc = "Give fill values for a virtual source that is missing or unreadable"},
    DIGITS(DIGIT) /* with its own commas */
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
static int write_out(const struct read_arguments *arguments, const h5c_request *array,
                     const struct npy_dtype *dtype)
{
    struct output output;
    if (!output_open(&output, dtype ? arguments->npy : STANDARD_OUTPUT, arguments->file))
        return EXIT_FAILURE;
    /* Once a large read has started threads, stdio would take a lock for every call. */
    __fsetlocking(output.stream, FSETLOCKING_BYCALLER);
    bool complete =
        dtype ? npy_write(output.stream, array, dtype) : print_array(output.stream, array);
    return output_close(&output, complete) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int deliver(const struct read_arguments *arguments, const h5c_request *array)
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

static int read_and_deliver(struct invocation *invocation, const struct read_arguments *arguments)
{
    if (arguments->npy && strcmp(arguments->npy, STANDARD_OUTPUT) == 0 && isatty(STDOUT_FILENO))
        return fail("refusing to write .npy to a terminal: redirect it, or name a file");
    h5c_client *client = command_connect(invocation, ANY_DAEMON);

    h5c_request request = {.file = arguments->file,
                           .dataset = arguments->dataset,
                           .attribute = arguments->attribute,
                           .flags = arguments->flags,
                           .fields = arguments->fields.items,
                           .n_fields = arguments->fields.count};
    request.subscripts = arguments->slicing.subscripts;
    request.n_subscripts = arguments->slicing.n_subscripts;
    int rc = h5c_read(client, &request);
    int status = rc == H5C_OK ? EXIT_SUCCESS : fail_library();
    h5c_disconnect(client); /* a slow pipe must not keep the file open */
    invocation->client = NULL;
    if (status == EXIT_SUCCESS)
        status = deliver(arguments, &request);
    h5c_release(&request);
    return status;
}

int command_read(struct invocation *invocation)
{
    struct read_arguments arguments = {.flags = ARRAY_READ_FLAGS};
    command_parse(invocation, &argp, &arguments);
    int status = read_and_deliver(invocation, &arguments);
    vector_deinit(&arguments.fields);
    return status;
}
