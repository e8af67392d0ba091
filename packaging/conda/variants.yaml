# The package runs on the glibc of RHEL 8, and on any later one.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
fortran_compiler_version: ["14"]
