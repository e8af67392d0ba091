// railmpi-bench LARGEST TEST...
//
// Rank 0 prints a line for each test and size: the test, the bytes, and the microseconds for one
// operation, as the median of five batches. The first and the last rank are the pair.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr long kMessagesInFlight = 64;
// What a stream or an all-to-all may have under way.
constexpr long kMostMemory = 64L << 20;
constexpr double kBatchSeconds = 0.01;

class Trials {
 public:
  Trials() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  void run(std::string_view test, long largest) {
    if (test == "barrier") return measure(test, 0, &Trials::barrier);
    if (test == "rate") return measure(test, 8, &Trials::stream);
    const Operation operation = test == "latency"     ? &Trials::bounce
                                : test == "bandwidth" ? &Trials::stream
                                : test == "bcast"     ? &Trials::broadcast
                                : test == "allreduce" ? &Trials::allreduce
                                                      : &Trials::alltoall;
    if (operation == &Trials::alltoall) largest = std::clamp(kMostMemory / size_, 8L, largest);
    for (long bytes = 8; bytes < largest; bytes *= 4) measure(test, bytes, operation);
    measure(test, largest, operation);
  }

 private:
  // Returns how many operations it stands for.
  using Operation = long (Trials::*)(int bytes);

  bool is_paired() const { return rank_ == 0 || rank_ == size_ - 1; }
  int partner() const { return size_ - 1 - rank_; }
  void make_room(long bytes) {
    if (std::ssize(out_) >= bytes) return;
    out_.resize(bytes);
    in_.resize(bytes);
  }

  long bounce(int bytes) {
    if (rank_ == 0) MPI_Send(out_.data(), bytes, MPI_BYTE, partner(), 0, MPI_COMM_WORLD);
    if (is_paired())
      MPI_Recv(in_.data(), bytes, MPI_BYTE, partner(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank_ == size_ - 1) MPI_Send(out_.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    return 2;
  }

  long stream(int bytes) {
    const long count = std::clamp(kMostMemory / 4 / bytes, 1L, kMessagesInFlight);
    if (!is_paired()) return count;
    make_room(count * bytes);
    std::array<MPI_Request, kMessagesInFlight> requests;
    for (long i = 0; i < count; ++i) {
      if (rank_ == 0) {
        MPI_Isend(&out_[i * bytes], bytes, MPI_BYTE, partner(), 0, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(&in_[i * bytes], bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
      }
    }
    MPI_Waitall(static_cast<int>(count), requests.data(), MPI_STATUSES_IGNORE);
    if (rank_ == 0) MPI_Recv(nullptr, 0, MPI_BYTE, partner(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank_ != 0) MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    return count;
  }

  long barrier(int /*bytes*/) {
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
  }

  // The root moves on, or it would run ahead of the others.
  long broadcast(int bytes) {
    root_ = (root_ + 1) % size_;
    MPI_Bcast(in_.data(), bytes, MPI_BYTE, root_, MPI_COMM_WORLD);
    return 1;
  }

  long allreduce(int bytes) {
    MPI_Allreduce(out_.data(), in_.data(), bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return 1;
  }

  long alltoall(int bytes) {
    make_room(long{bytes} * size_);
    MPI_Alltoall(out_.data(), bytes, MPI_BYTE, in_.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
    return 1;
  }

  // Seconds in all, at the slowest rank.
  double time_batch(Operation operation, int bytes, long calls, long& operations) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (operations = 0; calls != 0; --calls) operations += (this->*operation)(bytes);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
  }

  void measure(std::string_view test, long size, Operation operation) {
    const int bytes = static_cast<int>(size);
    make_room(bytes);
    long calls = 1;
    long operations = 0;
    // The first batch makes the connections.
    time_batch(operation, bytes, calls, operations);
    while (time_batch(operation, bytes, calls, operations) < kBatchSeconds) calls *= 2;
    std::array<double, 5> times{};
    for (double& time : times) time = time_batch(operation, bytes, calls, operations);
    std::ranges::sort(times);
    if (rank_ != 0) return;
    std::printf("%s %d %.6g\n", test.data(), bytes,
                1e6 * times[2] / static_cast<double>(operations));
    static_cast<void>(std::fflush(stdout));
  }

  int rank_ = 0;
  int size_ = 0;
  int root_ = 0;
  std::vector<char> out_;
  std::vector<char> in_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Trials trials;
  for (int i = 2; i < argc; ++i) trials.run(argv[i], std::strtol(argv[1], nullptr, 10));
  return MPI_Finalize();
}
