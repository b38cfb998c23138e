# For rattler-build. deploy/build-conda runs it, and supplies the variables.
package:
  name: h5cached
  version: ${{ env.get("H5C_VERSION") }}

source:
  path: ../..

build:
  number: 0
  python:
    version_independent: true
  script:
    - export CMAKE_GENERATOR=Ninja
    - export CMAKE_ARGS="$CMAKE_ARGS -DH5C_CONDA_PREFIX=$PREFIX -DH5C_WITH_SECCOMP=ON -DH5C_WITH_SYSTEMD=OFF"
    - $PYTHON -m pip install --no-build-isolation --no-deps --no-index ./client/python
    # Python then starts the same daemon as C and the shell do.
    - rm {$PREFIX/bin,$SP_DIR/h5cclient}/{h5cached,h5cctl}
    - rm -r $SP_DIR/h5cclient/h5cached-vol
    - cmake -B build $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - pkg-config
  host:
    - blosc
    - hdf5 ${{ hdf5 }}.* nompi*
    - jansson
    - libdeflate
    - libevent
    - liblzf
    - libseccomp
    - lz4-c
    - msgpack-c
    - ncurses
    - xxhash
    - zstd
    - pip
    - python 3.11.* # the oldest headers with which the module keeps to the stable ABI
    - setuptools
    - wheel
  run:
    - blosc
    - liblzf
    - numpy >=1.22
    - python >=3.10
    - python-gil
  ignore_run_exports:
    from_package: [python, xxhash]

tests:
  - script:
      - python -c "import h5cclient"
      - h5cctl run --store off -- h5cctl ping

about:
  summary: A per-node daemon that makes reading many HDF5 files fast, with its C and Python clients
