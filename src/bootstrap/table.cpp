#include "bootstrap/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "bootstrap/io.hpp"

namespace railmpi::bootstrap {
namespace {

// A packed table is its count, then count + 1 offsets, then the entries.
using Offset = std::uint64_t;

enum RosterEntry : std::uint8_t { kHostOfRank, kLeaderOfHost, kFirstHostName };

template <Plain T>
T element(ByteView array, std::size_t index) {
  if (index >= array.size() / sizeof(T)) {
    fail(ErrorClass::kIntern, "the job's table has no element {}", index);
  }
  return ByteReader(array.subspan(index * sizeof(T))).get<T>();
}

std::size_t size_of(const Fd& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail_errno("cannot read the job's table");
  return static_cast<std::size_t>(status.st_size);
}

}  // namespace

Bytes Table::pack(std::span<const ByteView> entries) {
  ByteWriter writer;
  Offset offset = (entries.size() + 2) * sizeof(Offset);
  writer.put<Offset>(entries.size()).put(offset);
  for (const ByteView entry : entries) writer.put(offset += entry.size());
  for (const ByteView entry : entries) writer.put_raw(entry);
  return writer.take();
}

Table::Table(ByteView packed) : packed_(packed), size_(element<Offset>(packed, 0)) {}

ByteView Table::at(std::size_t index) const {
  if (index >= size_) fail(ErrorClass::kIntern, "the job's table has no entry {}", index);
  const auto begin = element<Offset>(packed_, index + 1);
  const auto end = element<Offset>(packed_, index + 2);
  if (begin > end || end > packed_.size()) fail(ErrorClass::kIntern, "the job's table is damaged");
  return packed_.subspan(begin, end - begin);
}

Bytes Roster::pack(std::span<const int> host_of_rank, std::span<const std::string> host_names) {
  std::vector<int> leaders(host_names.size());
  for (int rank = static_cast<int>(host_of_rank.size()) - 1; rank >= 0; --rank) {
    leaders.at(host_of_rank[rank]) = rank;
  }
  std::vector<ByteView> entries{std::as_bytes(host_of_rank), std::as_bytes(std::span(leaders))};
  for (const std::string& name : host_names) entries.push_back(text_bytes(name));
  return Table::pack(entries);
}

int Roster::rank_count() const {
  return static_cast<int>(table_.at(kHostOfRank).size() / sizeof(int));
}

int Roster::host_count() const {
  return static_cast<int>(table_.at(kLeaderOfHost).size() / sizeof(int));
}

int Roster::host_of(int rank) const { return element<int>(table_.at(kHostOfRank), rank); }

int Roster::leader_of(int host) const { return element<int>(table_.at(kLeaderOfHost), host); }

std::string_view Roster::host_name(int host) const {
  return bytes_text(table_.at(kFirstHostName + host));
}

std::vector<std::string> Roster::host_names() const {
  std::vector<std::string> names(host_count());
  for (int host = 0; host < std::ssize(names); ++host) names[host] = host_name(host);
  return names;
}

std::vector<int> Roster::ranks_on(int host) const {
  std::vector<int> ranks;
  ByteReader hosts(table_.at(kHostOfRank));
  for (int rank = 0; !hosts.rest().empty(); ++rank) {
    if (hosts.get<int>() == host) ranks.push_back(rank);
  }
  return ranks;
}

Fd seal(ByteView contents) {
  Fd file = Fd::checked(memfd_create("railmpi-table", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                        "create the job's table");
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
  if (!write_all(file.get(), contents) || fcntl(file.get(), F_ADD_SEALS, kSeals) != 0) {
    fail_errno("cannot write the job's table");
  }
  return file;
}

// Older kernels refuse even a read-only MAP_SHARED of a sealed file. The pages are shared anyway.
SealedView::SealedView(const Fd& file)
    : size_(size_of(file)), address_(mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0)) {
  if (address_ == MAP_FAILED) fail_errno("cannot map the job's table");
}

SealedView::~SealedView() { munmap(address_, size_); }

}  // namespace railmpi::bootstrap
