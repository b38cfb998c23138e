#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/properties.h"

static bool has_one_place(const struct layout *layout)
{
    return layout->storage == H5C_CONTIGUOUS && layout->offset != OFFSET_UNWRITTEN;
}

static fallback tell_storage_size(const struct cached_object *self, hsize_t *size)
{
    SCOPED_DETAILS *details = NULL;
    fallback why = details_at(self->file, self->path, ASPECT_SIZES, &details);
    if (!why)
        *size = details->sizes.storage;
    return why;
}

fallback dataset_get(struct cached_object *self, H5VL_dataset_get_args_t *args)
{
    switch (args->op_type) {
    case H5VL_DATASET_GET_DAPL:
        return dataset_access_list(self, &args->args.get_dapl.dapl_id);
    case H5VL_DATASET_GET_DCPL:
        return dataset_creation_list(self->header, self->layout, &args->args.get_dcpl.dcpl_id);
    case H5VL_DATASET_GET_SPACE:
        return dataspace_of(self->layout, &args->args.get_space.space_id);
    case H5VL_DATASET_GET_SPACE_STATUS:
        if (self->layout->storage != H5C_COMPACT && !has_one_place(self->layout))
            return NATIVE_FOR_CALL;
        *args->args.get_space_status.status = H5D_SPACE_STATUS_ALLOCATED;
        return ANSWERED;
    case H5VL_DATASET_GET_STORAGE_SIZE:
        return tell_storage_size(self, args->args.get_storage_size.storage_size);
    case H5VL_DATASET_GET_TYPE:
        return open_type(self->file, self->header->type, self->header->header.dataset.named_type,
                         &args->args.get_type.type_id);
    default:
        return NATIVE_FOR_CALL;
    }
}

fallback dataset_optional(struct cached_object *self, H5VL_optional_args_t *args)
{
    const struct layout *layout = self->layout;
    if (args->op_type != H5VL_NATIVE_DATASET_GET_OFFSET ||
        (layout->storage == H5C_CONTIGUOUS && !has_one_place(layout)))
        return NATIVE_FOR_CALL;
    H5VL_native_dataset_optional_args_t *optional = args->args;
    *optional->get_offset.offset = has_one_place(layout) ? layout->offset : HADDR_UNDEF;
    return ANSWERED;
}
