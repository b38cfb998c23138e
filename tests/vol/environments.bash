#!/bin/bash
# The environments in which the connector is tested, one for each release of libhdf5, and the one
# for the xarray engine.
# shellcheck source=deploy/conda/environments.bash
. deploy/conda/environments.bash

# One of each series.
usual_releases=(1.14.6 2.2.0)

# Prints its prefix.
# usage: make_vol_environment RELEASE
make_vol_environment() {
    local netcdf=(netcdf4)
    [[ $1 != 1.12.* && $1 != 1.14.[0-2] ]] || netcdf=() # conda-forge has none for these
    make_environment "$PWD/build-vol/$1" "hdf5=$1=nompi*" h5py pytest pytest-timeout \
        "${netcdf[@]}" && echo "$PWD/build-vol/$1"
}

# Prints its prefix.
make_xarray_environment() {
    make_environment "$PWD/build-vol/xarray" 'hdf5=*=nompi*' cftime dask-core distributed h5netcdf \
        h5py netcdf4 pytest pytest-timeout scipy xarray && echo "$PWD/build-vol/xarray"
}

# Debian 12's libhdf5 has no VOL and its xarray is too old, so these come from conda-forge.
# usage: configure_with_connector PRESET
configure_with_connector() {
    local prefixes=() release xarray=
    [[ $conda_tool ]] ||
        echo "With no micromamba, mamba or conda, the connector and the engine are not tested." >&2
    for release in ${conda_tool:+"${usual_releases[@]}"}; do
        prefixes+=("$(make_vol_environment "$release")")
    done
    [[ ! $conda_tool ]] || xarray=$(make_xarray_environment)
    cmake --preset "$1" -DH5C_VOL_HEADERS="${prefixes:+${prefixes[0]}/include}" \
        -DH5C_VOL_ENVIRONMENTS="$(IFS=';' && echo "${prefixes[*]}")" \
        -DH5C_XARRAY_ENVIRONMENT="$xarray"
}
