// MPICH's mpicxx links every program with its library of C++ bindings, which MPI 3.0 removed. A
// program that uses only the C interface needs a library of that name to exist, and nothing from
// it.
