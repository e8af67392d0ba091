# For rattler-build, with the packages of conda-forge.
package:
  name: railmpi
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - LDFLAGS="$LDFLAGS -s" cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX"
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build
  prefix_detection:
    # The programs and libraries find each other, and the environment's, by relative paths.
    ignore_binary_files: true

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ compiler("fortran") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - pkg-config
    - python
  host:
    - cli11
    - fmt
    - libhwloc
    - libhwy
    - libnl
    - libsodium
    - nlohmann_json
    - rdma-core
    - ucx
    # hwloc.pc names these.
    - libxml2-devel
    - zlib
  ignore_run_exports:
    # Only their headers are used. A job that asks for UCX loads whichever copy it finds.
    from_package: [fmt, libhwy, libxml2-devel, ucx, zlib]
  run_constraints:
    # Their libraries have the names of ours. The external builds are empty, and let packages that
    # were built for those MPIs be installed.
    - mpich * external_*
    - openmpi * external_*
    - mvapich <0a0
    - impi_rt <0a0

tests:
  - script:
      - RAILMPI_CC="$CC" mpicc "$PREFIX/share/doc/railmpi/examples/heat.c" -o heat -lm
      - mpiexec -n 2 ./heat 16 5
    requirements:
      run:
        - ${{ compiler("c") }}

about:
  summary: MPI library for InfiniBand and RoCE clusters
  license: BSD-3-Clause
  license_file: LICENSE
