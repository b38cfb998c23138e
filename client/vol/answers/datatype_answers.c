/* Named datatypes. libhdf5 builds the program's type from the encoding that it asks for here. */
#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/conversions.h"
#include "client/vol/answers/descent.h"
#include "client/vol/answers/properties.h"

fallback datatype_get(struct cached_object *self, H5VL_datatype_get_args_t *args)
{
    if (args->op_type == H5VL_DATATYPE_GET_TCPL)
        return datatype_creation_list(self->header, &args->args.get_tcpl.tcpl_id);
    struct bytes encoded = self->header->type;
    if (args->op_type == H5VL_DATATYPE_GET_BINARY_SIZE)
        *args->args.get_binary_size.size = encoded.size;
    else if (args->op_type == H5VL_DATATYPE_GET_BINARY &&
             args->args.get_binary.buf_size >= encoded.size)
        memcpy(args->args.get_binary.buf, encoded.data, encoded.size);
    else
        return NATIVE_FOR_CALL;
    return ANSWERED;
}

fallback open_type(struct cached_file *file, struct bytes encoded, uint64_t named_at, hid_t *type)
{
    if (!named_at)
        return datatype_of(encoded, type);
    object_path path;
    H5O_token_t token = token_of(named_at);
    fallback why = path_of_token(file, &token, path);
    return why ? why : open_with_id(file, path, H5I_DATATYPE, type);
}
