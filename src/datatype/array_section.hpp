// Where the elements of a Fortran array section are.
#pragma once

#include <array>
#include <cstdint>

namespace railmpi::datatype {

// Runs of bytes, repeated along axes of which the first varies fastest. MPI treats it as if the
// runs lay side by side, and a *position* is a distance in that imagined buffer.
struct ArraySection {
  struct Axis {
    std::int64_t extent;
    // In bytes.
    std::int64_t stride;
  };

  // An array of no elements, or of unknown size, counts as contiguous.
  void add_axis(Axis axis) {
    if (axis.extent <= 0 || run == 0) {
      run = rank = 0;
    } else if (rank == 0 && axis.stride == run) {
      run *= axis.extent;
    } else if (rank != 0 && axis.stride == axes[rank - 1].extent * axes[rank - 1].stride) {
      axes[rank - 1].extent *= axis.extent;
    } else if (axis.extent != 1) {
      axes[rank++] = axis;
    }
  }

  bool contiguous() const { return rank == 0; }

  std::int64_t size() const {
    std::int64_t bytes = run;
    for (int i = 0; i < rank; ++i) bytes *= axes[i].extent;
    return bytes;
  }

  std::int64_t run = 0;
  int rank = 0;
  // Intel's compilers allow 31 dimensions, and the others fewer.
  std::array<Axis, 31> axes;
};

}  // namespace railmpi::datatype
