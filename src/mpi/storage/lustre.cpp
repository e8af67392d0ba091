#include "mpi/storage/lustre.hpp"

#include <sys/ioctl.h>

#include <vector>

#include "base/bytes.hpp"

namespace railmpi::mpi::file {
namespace {

// These three are LL_IOC_LOV_SETSTRIPE, LL_IOC_LOV_GETSTRIPE and lov_user_md_v1 in lustre_user.h.
constexpr unsigned long kSetStripes = _IOW('f', 154, long);
constexpr unsigned long kGetStripes = _IOW('f', 155, long);

struct StripeRecord {
  std::uint32_t magic = 0x0BD10BD0;
  std::uint32_t pattern = 0;
  std::uint64_t object[2] = {};
  std::uint32_t unit = 0;
  std::uint16_t count = 0;
  // The server chooses.
  std::uint16_t first_device = 0xffff;
};
static_assert(sizeof(StripeRecord) == 32);

// Both calls write the file's layout over the record, and some versions add 24 bytes a stripe.
std::vector<StripeRecord> with_room(const StripeRecord& record) {
  std::vector<StripeRecord> records(Striping::kMostDevices + 2);
  records.front() = record;
  return records;
}

}  // namespace

void set_striping(const Fd& created, const Striping& wanted) {
  const auto set = [&](const StripeRecord& record) {
    return ioctl(created.get(), kSetStripes, with_room(record).data()) == 0;
  };
  if (!set({.unit = static_cast<std::uint32_t>(round_up(wanted.unit, Striping::kLeastUnit)),
            .count = static_cast<std::uint16_t>(wanted.factor)})) {
    set({});
  }
}

// Of a layout with several components, Lustre gives the last that is in use.
Striping striping_of(const Fd& file) {
  std::vector<StripeRecord> records = with_room({});
  if (ioctl(file.get(), kGetStripes, records.data()) != 0) return {};
  const StripeRecord& found = records.front();
  return {found.unit, found.count <= Striping::kMostDevices ? found.count : 0};
}

}  // namespace railmpi::mpi::file
