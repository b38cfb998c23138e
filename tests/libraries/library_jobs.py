"""For each library, a way to write a file, and ways to read it that give plain values."""

import datetime

import h5py
import numpy as np

N_ROWS, N_COLUMNS = 2000, 300


def write_anndata(path):
    import anndata
    import pandas
    import scipy.sparse

    rng = np.random.default_rng(0)
    counts = scipy.sparse.random(N_ROWS, N_COLUMNS, 0.05, "csr", np.float32, rng)
    cells = pandas.DataFrame(
        {"kind": pandas.Categorical(rng.choice(list("abc"), N_ROWS)), "depth": rng.random(N_ROWS)},
        index=[f"cell{n}" for n in range(N_ROWS)])
    data = anndata.AnnData(counts, cells, obsm={"pca": rng.random((N_ROWS, 10))},
                           uns={"method": {"name": "made up", "steps": [1, 2]}})
    data.write_h5ad(path, compression="gzip")


def anndata_whole(path):
    import anndata

    data = anndata.read_h5ad(path)
    return data.X.data, data.X.indices, data.obs.to_numpy(), data.obsm["pca"], repr(data.uns)


def anndata_backed_rows(path):
    import anndata

    data = anndata.read_h5ad(path, backed="r")
    rows = [data.X[rows].toarray() for rows in (slice(10, 40), [3, 700, 701, 1999], 5)]
    data.file.close()
    return rows, list(data.obs_names)


def anndata_elements(path):
    import anndata.io

    with h5py.File(path) as file:
        rows = anndata.io.sparse_dataset(file["X"])[100:130].toarray()
        cells = anndata.io.read_elem(file["obs"])
        return rows, cells.to_numpy(), anndata.io.read_elem(file["obsm"])


def write_pynwb(path):
    import pynwb

    start = datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)
    session = pynwb.NWBFile("a made-up session", "one", start)
    device = session.create_device(name="probe")
    shank = session.create_electrode_group("shank", "the only one", "cortex", device)
    for _ in range(8):
        session.add_electrode(group=shank, location="cortex")
    rng = np.random.default_rng(0)
    for n in range(30):
        session.add_acquisition(pynwb.ecephys.ElectricalSeries(
            name=f"series{n}", data=rng.random((200, 8)), rate=100.0,
            electrodes=session.create_electrode_table_region(list(range(8)), "all")))
        session.add_trial(start_time=float(n), stop_time=n + 0.5, tags=["a", "b"])
        session.add_unit(spike_times=np.sort(rng.random(20)))
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(session)


def pynwb_session(path):
    import pynwb

    with pynwb.NWBHDF5IO(path, "r") as io:
        session = io.read()
        return (
            {name: each.data[:] for name, each in session.acquisition.items()},
            session.trials["start_time"][:], list(session.trials["tags"][3]),
            [session.units["spike_times"][n] for n in range(30)],
            [group.name for group in session.electrodes["group"][:]], session.session_start_time)


def write_h5netcdf(path):
    import h5netcdf

    rng = np.random.default_rng(0)
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"time": None, "lat": 18, "lon": 36}
        file.resize_dimension("time", 4)
        file.attrs["title"] = "made-up weather"
        for name, size in ("time", 4), ("lat", 18), ("lon", 36):
            file.create_variable(name, (name,), data=np.arange(size, dtype="f8"))
        for group in file, file.create_group("more"):
            for n in range(4):
                variable = group.create_variable(f"v{n}", ("time", "lat", "lon"), "f4",
                                                 compression="gzip", fillvalue=-1)
                variable[:] = rng.random((4, 18, 36))
                variable.attrs.update(units="K", long_name=f"variable {n}", valid_range=[0, 1])


def h5netcdf_variables(path):
    import h5netcdf

    with h5netcdf.File(path, "r") as file:
        return dict(file.attrs), [
            (name, each.dimensions, dict(each.attrs), each[...])
            for group in (file, file["more"]) for name, each in group.variables.items()]


def write_nexus(path):
    rng = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        file.attrs["default"] = "scan0"
        for n in range(10):
            entry = file.create_group(f"scan{n}")
            entry.attrs.update(NX_class="NXentry", default="data")
            entry["title"] = f"scan {n}"
            data = entry.create_group("data")
            data.attrs.update(NX_class="NXdata", signal="counts", axes=["angle", "."])
            data.create_dataset("counts", data=rng.integers(0, 99, (50, 64)), compression="gzip")
            data["angle"] = np.linspace(0, 1, 50)
            data["angle"].attrs["units"] = "degree"
            entry["latest"] = h5py.SoftLink(data["counts"].name)


def silx_tree(path):
    import silx.io
    import silx.io.dictdump
    import silx.io.nxdata

    with silx.io.open(str(path)) as file:
        plot = silx.io.nxdata.get_default(file)
        assert silx.io.is_file(file) and silx.io.is_group(file["scan1"])
        assert silx.io.is_dataset(plot.signal)
        found = plot.signal[()], plot.axes[0][()]
    return found, silx.io.dictdump.h5todict(str(path), include_attributes=True)


def nexusformat_tree(path):
    from nexusformat.nexus import nxload

    root = nxload(path)
    return root.tree, [root[f"scan{n}/data"].nxsignal[3:9].nxvalue for n in range(10)]


JOBS = {
    anndata_whole: write_anndata,
    anndata_backed_rows: write_anndata,
    anndata_elements: write_anndata,
    pynwb_session: write_pynwb,
    h5netcdf_variables: write_h5netcdf,
    silx_tree: write_nexus,
    nexusformat_tree: write_nexus,
}
