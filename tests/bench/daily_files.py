"""netCDF files for the benchmarks."""

import netCDF4
import numpy as np

FIELDS = "sst", "anom", "err", "ice"


def write_day(path, day):
    """Shaped like a daily analysis of sea surface temperature, on a grid of two degrees."""
    random = np.random.default_rng(day)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({f"remark_{i}": f"the same in each file, {i}" for i in range(12)})
        file.setncatts({"Conventions": "CF-1.8", "id": path.name, "history": f"made on day {day}"})
        for name, units, values in [
            ("time", "days since 1978-01-01 12:00:00", [day]),
            ("lat", "degrees_north", np.arange(-89, 90, 2)),
            ("lon", "degrees_east", np.arange(1, 360, 2)),
        ]:
            file.createDimension(name, None if name == "time" else len(values))
            axis = file.createVariable(name, "f8" if name == "time" else "f4", (name,))
            axis.setncatts({"long_name": name, "units": units})
            axis[:] = values
        for name in FIELDS:
            field = file.createVariable(
                name, "i2", ("time", "lat", "lon"), zlib=True, complevel=1, fill_value=-999)
            field.setncatts({
                "long_name": f"daily {name}", "units": "Celsius", "scale_factor": np.float32(0.01),
                "add_offset": np.float32(0), "valid_min": np.int16(-300),
                "valid_max": np.int16(4500),
            })
            field[0] = random.normal(15, 1, (90, 180))
