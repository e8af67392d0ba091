#include "mpi/storage/mapped_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/system/spin.hpp"

namespace railmpi::mpi::file {
namespace {

// Any cluster fits in a mapping that starts at the multiple of kWidestCluster before it.
constexpr Count kMappedSize = 2 * MappedWriter::kWidestCluster;
// What one call writes, so that the lines that were claimed for it are still in the cache.
constexpr std::size_t kBatchSize = 32 * kKiB;

// The kernel would wait for each run's lines in turn. Unlike a store, this cannot fault.
void claim_lines(const std::byte* run, std::size_t size) {
  // The processor's own prefetching has time to start.
  if (size > kKiB) return;
  const auto start = reinterpret_cast<std::uintptr_t>(run);
  for (const std::byte* line = run - start % kCacheLine; line < run + size; line += kCacheLine)
    claim_line(line);
}

void skip(std::span<iovec>& runs, std::size_t size) {
  while (size != 0 && size >= runs.front().iov_len) {
    size -= runs.front().iov_len;
    runs = runs.subspan(1);
  }
  if (size == 0) return;
  runs.front() = {static_cast<std::byte*>(runs.front().iov_base) + size,
                  runs.front().iov_len - size};
}

// One more copy, by calls that no sandbox refuses.
bool scatter_through_pipe(std::span<iovec> to, ByteView from) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) return false;
  const Fd out(ends[0]);
  const Fd in(ends[1]);
  while (!from.empty()) {
    const ssize_t put = write(in.get(), from.data(), from.size());
    if (put <= 0 || readv(out.get(), to.data(), static_cast<int>(to.size())) != put) return false;
    from = from.subspan(put);
    skip(to, put);
  }
  return true;
}

}  // namespace

void MappedWriter::open(const Fd& file, bool readable, double lead) {
  file_ = file.get();
  readable_ = readable;
  lead_ = lead;
}

bool MappedWriter::try_write(const Cluster& cluster, ByteView data) {
  const std::scoped_lock held(mutex_);
  const auto first = static_cast<Count>(lead_ * static_cast<double>(cluster.runs));
  return map(cluster.range) && copy(cluster, first, cluster.runs, data) &&
         copy(cluster, 0, first, data);
}

bool MappedWriter::copy(const Cluster& cluster, Count first_run, Count end_run, ByteView data) {
  std::array<iovec, IOV_MAX> batch;
  std::size_t runs = 0;
  std::size_t size = 0;
  Count skipped = first_run;
  Count left = end_run - first_run;
  for (const Series& series : cluster.series) {
    if (left == 0) break;
    const auto each = static_cast<std::size_t>(series.size);
    Count index = std::min(skipped, series.count);
    skipped -= index;
    data = data.subspan(index * each);
    for (; index < series.count && left != 0; ++index) {
      std::byte* const to = memory_ + (series[index].start - mapped_.start);
      claim_lines(to, each);
      batch[runs++] = {to, each};
      size += each;
      if (--left != 0 && runs < batch.size() && size < kBatchSize) continue;
      if (!scatter({batch.data(), runs}, data.first(size))) return false;
      data = data.subspan(size);
      runs = size = 0;
    }
  }
  return true;
}

void MappedWriter::close() {
  unmap();
  reopened_ = {};
}

bool MappedWriter::map(const Run& range) {
  if (range.start >= mapped_.start && range.end() <= mapped_.end()) return true;
  if (unmappable_) return false;
  unmap();
  if (!readable_ && !reopened_) {
    reopened_ = Fd(::open(fmt::format("/proc/self/fd/{}", file_).c_str(), O_RDWR | O_CLOEXEC));
  }
  const Run wanted{range.start / kWidestCluster * kWidestCluster, kMappedSize};
  void* memory = mmap(nullptr, wanted.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                      readable_ ? file_ : reopened_.get(), wanted.start);
  unmappable_ = memory == MAP_FAILED;
  if (unmappable_) return false;
  memory_ = static_cast<std::byte*>(memory);
  mapped_ = wanted;
  return true;
}

void MappedWriter::unmap() {
  if (memory_ != nullptr) munmap(std::exchange(memory_, nullptr), std::exchange(mapped_, {}).size);
}

// The runs are the call's local side, which costs a few nanoseconds each. Remote ones are pinned.
bool MappedWriter::scatter(std::span<iovec> to, ByteView from) {
  if (!uses_pipe_) {
    const iovec source{const_cast<std::byte*>(from.data()), from.size()};
    const ssize_t copied = process_vm_readv(getpid(), to.data(), to.size(), &source, 1, 0);
    if (copied >= 0 || errno == EFAULT) return copied == std::ssize(from);
    uses_pipe_ = true;
  }
  return scatter_through_pipe(to, from);
}

}  // namespace railmpi::mpi::file
