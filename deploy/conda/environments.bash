#!/bin/bash
# Environments from conda-forge, for the scripts that build and test in them.

conda_folder=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
conda_tool=$(type -P micromamba mamba conda | head -n 1) || true
conda_tool=${conda_tool:-${MAMBA_EXE:-${CONDA_EXE-}}}
conda_platform=linux-$(uname -m | sed s/x86_64/64/)
# shellcheck disable=SC2034 # for the scripts that run the tests
conda_test_packages=(h5py hdf5plugin hypothesis msgpack-python netcdf4 pytest pytest-timeout
    pyyaml pip setuptools wheel)

# The list of packages is written last, so an interrupted or outdated environment is made again.
# usage: make_environment PREFIX PACKAGE...
make_environment() {
    local prefix=$1 said
    shift
    [[ -f $prefix/wanted && $(<"$prefix/wanted") == "$*" ]] && return
    if [[ ! $conda_tool ]]; then
        echo "This needs micromamba, mamba or conda, and none of them is on PATH." >&2
        return 1
    fi
    rm -rf "$prefix"
    # With --quiet, micromamba would not even say why it fails.
    if ! said=$("$conda_tool" create --yes --prefix "$prefix" --override-channels -c conda-forge \
        "$@" 2>&1); then
        echo "$said" >&2
        return 1
    fi
    echo "$*" >"$prefix/wanted"
}

# One that has a compiler for that glibc, and every library.
# usage: make_build_environment PREFIX GLIBC PACKAGE...
make_build_environment() {
    local required
    mapfile -t required < <(grep -v '^#' "$conda_folder/requirements.txt")
    make_environment "$1" "${required[@]}" "sysroot_$conda_platform=$2" "${@:3}"
}

# usage: in_environment PREFIX COMMAND...
in_environment() {
    "$conda_tool" run --prefix "$@"
}
