"""Many netCDF files as one xarray Dataset. xarray is imported only then."""

from typing import Any


def open_mfdataset(paths: Any, concat_dim: str = "time", *, chunks: Any = "auto",
                   **options: Any) -> Any:
    """Joins the files along `concat_dim`, in the order given, into one lazy Dataset.

    `paths` is a list of paths or a glob. `chunks` is for the joined dataset: by default, Dask gets
    tasks that span many files, and None does without Dask. Other options are those of
    `xarray.open_dataset`.
    """
    from ._xarray.releases import require_supported

    require_supported()
    from ._xarray.series.opening import open_series

    return open_series(paths, concat_dim, chunks, options)
