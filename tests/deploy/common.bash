#!/bin/bash
# What the checks in this folder share. Each works in a scratch folder, outside the checkout.
set -euo pipefail

source=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
source=${source%/tests/deploy}
# shellcheck source=deploy/conda/environments.bash
. "$source/deploy/conda/environments.bash"
unset H5C_SOCKET H5C_DAEMON H5C_STORE

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

quietly() {
    "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && fail "$*"; }
}

# expect PATTERN TEXT
expect() {
    grep -E -- "$1" <<<"$2" || fail "nothing matches '$1' in: $2"
}

wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 0.1
    done
}

clean_up() {
    local running
    mapfile -t running < <(jobs -p)
    ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
    wait
    rm -rf --one-file-system "$scratch"
}

# Starts the calling script again with its own mounts, processes and /run. So whatever it starts
# ends with it, and the machine's own daemons and readers never meet its sockets.
# usage: isolate [OPTION OF UNSHARE...]
isolate() {
    ((EUID == 0)) || fail "this check needs root"
    if (($$ != 1)); then
        exec unshare --mount --pid --fork --kill-child --mount-proc "$@" "$0"
    fi
    mount -t tmpfs -o mode=755 tmpfs /run
}

make_scratch() {
    scratch=$(mktemp -d /tmp/h5c-deploy.XXXXXX)
    trap clean_up EXIT
    chmod 755 "$scratch"
    cd "$scratch"
    export XDG_CACHE_HOME=$scratch/cache
}

use_prefix() {
    export PATH=$1/bin:$PATH PKG_CONFIG_PATH=$1/lib/pkgconfig CMAKE_PREFIX_PATH=$1
}

# Installs the build that $H5C_BUILD_DIR names, or else a new one.
install_build() {
    local build=${H5C_BUILD_DIR-$scratch/build}
    if [[ ! ${H5C_BUILD_DIR-} ]]; then
        quietly cmake -S "$source" -B "$build" -DBUILD_TESTING=OFF
        quietly cmake --build "$build" --parallel "$(nproc)"
    fi
    quietly cmake --install "$build" --prefix "$scratch/prefix"
    use_prefix "$scratch/prefix"
}

# compile COMPILER SOURCE MODULE: makes the program in the current folder, through pkg-config.
compile() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs "$3")
    "$1" -Wall -Wextra -Werror "$2" "${flags[@]}" -o "$(basename "$2" .c)"
}

# A thousand files in samples/. In file N, channel0 holds the 512 numbers from 5120 N upwards.
make_samples() {
    compile cc "$source/deploy/examples/speedup/make_samples.c" hdf5
    mkdir samples
    ./make_samples samples >/dev/null
    sleep 2.1 # younger files are not cached
}

as_nobody() {
    setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
}

# expect_figure NAME VALUE [OUTPUT OF h5cctl stats]
expect_figure() {
    expect "(^| )$1 +$2( |\$)" "${3-$(h5cctl stats)}"
}

# The packages in $H5C_PACKAGES, or else new ones, in packages/.
get_packages() {
    if [[ ${H5C_PACKAGES-} ]]; then
        cp -r "$H5C_PACKAGES" packages
    else
        "$source/deploy/build-packages" packages
    fi
}

# A minimal Debian 12 in the folder named: a copy of $H5C_DEBIAN_ROOT, or else a new one.
make_debian() {
    if [[ ${H5C_DEBIAN_ROOT-} ]]; then
        cp -a "$H5C_DEBIAN_ROOT" "$1"
    else
        quietly debootstrap --variant=minbase bookworm "$1"
    fi
    cp /etc/hosts /etc/resolv.conf "$1/etc"
}

# For the checks that need no root: their private daemon has its socket in the scratch folder.
use_own_daemon() {
    [[ ! -e /run/h5cached/socket ]] || fail "the system's daemon would answer"
    export XDG_RUNTIME_DIR=$scratch
    unset HDF5_PLUGIN_PATH PYTHONPATH LD_LIBRARY_PATH
}

# Builds the C example against an installation, and reads a sample with it and with h5cctl.
# usage: c_job PREFIX PYTHON COMPILER..., where that Python has h5py
c_job() {
    local prefix=$1 python=$2 flags
    shift 2
    "$python" -c 'import h5py; h5py.File("c.h5", "w", libver="latest")["x"] = range(10)'
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs h5cclient)
    "$@" "$source/deploy/examples/mean.c" "${flags[@]}" -o mean
    expect '^10 values, mean 4.5$' "$(./mean x c.h5)"
    expect '^\[2, 3\]$' "$("$prefix/bin/h5cctl" read c.h5 x 2:4)"
    daemon=$("$prefix/bin/h5cctl" ping | grep -oP 'pid \K\d+')
    [[ /proc/$daemon/exe -ef $prefix/bin/h5cached ]] || fail "another h5cached answered"
}
