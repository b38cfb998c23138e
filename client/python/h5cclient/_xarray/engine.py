"""`engine="h5cached"`: netCDF-4 and HDF5 files as the netcdf4 engine opens them.

Every release of xarray imports this module whenever it lists its engines, and warns if that fails.
So the rest of the engine is imported only once it is asked for.
"""

from typing import Any

from xarray.backends import BackendEntrypoint

from .releases import require_supported


def _open(method: str, target: Any, options: dict[str, Any]) -> Any:
    require_supported()
    from .opening import open_target

    return open_target(method, target, options)


class H5cachedBackendEntrypoint(BackendEntrypoint):  # type: ignore[misc]
    description = "Open netCDF-4 and HDF5 files through the h5cached daemon"
    supports_groups = True
    # xarray turns off the decoders in this list for `decode_cf=False`.
    open_dataset_parameters = (
        "filename_or_obj", "mask_and_scale", "decode_times", "concat_characters", "decode_coords",
        "drop_variables", "use_cftime", "decode_timedelta",
    )

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        """Installing the package must not change how a program opens its files."""
        return False

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> Any:
        return _open("open_dataset", filename_or_obj, options)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> Any:
        return _open("open_groups_as_dict", filename_or_obj, options)

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> Any:
        return _open("open_datatree", filename_or_obj, options)
