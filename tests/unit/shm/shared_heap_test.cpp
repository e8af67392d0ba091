#include "memory/shared_heap.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace railmpi {
namespace {

// The heaps of two ranks, in one process.
class SharedHeaps : public testing::Test {
 protected:
  static constexpr std::size_t kCapacity = 64 * kMiB;

  static Fd file_with_room() {
    Fd file(memfd_create("heap", MFD_CLOEXEC));
    SharedHeap::make_room_in(file, 2);
    return file;
  }
  std::size_t bytes_in_use() const {
    struct stat status {};
    fstat(file_.get(), &status);
    return static_cast<std::size_t>(status.st_blocks) * 512;
  }

  Fd file_ = file_with_room();
  SharedHeap own_{Fd(dup(file_.get())), 0, kCapacity};
  SharedHeap other_{Fd(dup(file_.get())), 1, kCapacity};
};

TEST_F(SharedHeaps, AnotherRankSeesEachBlockUntilItIsFreed) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): it must replay
  std::array<MutableBytes, 24> blocks;
  for (int round = 0; round < 500; ++round) {
    const std::size_t index = random() % blocks.size();
    const auto mark = static_cast<std::byte>(index + 1);
    MutableBytes& block = blocks[index];
    if (!block.empty()) {
      const auto seen = other_.map(own_.name_of(block), block.size());
      ASSERT_TRUE(std::all_of(seen.get(), seen.get() + block.size(),
                              [&](std::byte each) { return each == mark; }));
      own_.free(block);
    }
    const std::size_t alignment = random() % 2 == 0 ? kCacheLine : 4 * kKiB;
    block = own_.allocate(1 + random() % (std::size_t{1} << random() % 18), alignment);
    ASSERT_FALSE(block.empty());
    ASSERT_EQ(AddressRange::of(block).begin % alignment, 0);
    std::ranges::fill(block, mark);
  }
}

TEST_F(SharedHeaps, NamesOnlyItsOwnMemory) {
  const MutableBytes block = own_.allocate(100, kCacheLine);
  EXPECT_NE(own_.name_of(block), SharedHeap::kNoName);
  EXPECT_EQ(other_.name_of(block), SharedHeap::kNoName);
  EXPECT_EQ(own_.name_of(Bytes(100)), SharedHeap::kNoName);
  EXPECT_EQ(own_.map(SharedHeap::kNoName, 100), nullptr);
}

TEST_F(SharedHeaps, GivesBackPagesAndAddresses) {
  for (int round = 0; round < 2; ++round) {
    const MutableBytes all = own_.allocate(kCapacity, kCacheLine);
    ASSERT_EQ(all.size(), kCapacity);
    EXPECT_TRUE(own_.allocate(1, kCacheLine).empty());
    all.back() = std::byte{1};
    EXPECT_NE(bytes_in_use(), 0);
    own_.free(all);
    EXPECT_EQ(bytes_in_use(), 0);
  }
}

TEST_F(SharedHeaps, AChildProcessHasACopy) {
  const MutableBytes block = own_.allocate(kMiB, kCacheLine);
  block[0] = block[kMiB / 2] = std::byte{1};
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Fd from_parent(ends[0]);
  const Fd to_child(ends[1]);
  char letter = 0;
  const pid_t child = fork();
  if (child == 0) {
    block[0] = std::byte{2};
    _exit(read(from_parent.get(), &letter, 1) == 1 && block[kMiB / 2] == std::byte{1} ? 0 : 1);
  }
  block[kMiB / 2] = std::byte{3};
  ASSERT_EQ(write(to_child.get(), &letter, 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(block[0], std::byte{1});
}

TEST(SharedHeap, AllocatesNothingWithoutAFile) {
  EXPECT_TRUE(SharedHeap(Fd(), 0, 64 * kMiB).allocate(1, kCacheLine).empty());
}

}  // namespace
}  // namespace railmpi
