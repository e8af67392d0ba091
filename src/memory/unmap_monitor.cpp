#include "memory/unmap_monitor.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <mutex>

#include "base/handles.hpp"
#include "base/system/thread.hpp"

namespace railmpi {
namespace {

constexpr AddressRange kAllMemory{0, UINTPTR_MAX};

// Nothing reports the end of a mapping that is not watched.
constexpr auto kUnwatchableFor = std::chrono::seconds(1);

using RecentRanges = std::deque<AddressRange>;

void remember(RecentRanges& ranges, AddressRange range) {
  constexpr std::size_t kMostRanges = 64;
  if (ranges.size() == kMostRanges) ranges.pop_back();
  ranges.push_front(range);
}

Fd open_userfaultfd() {
  // UFFD_USER_MODE_ONLY takes no privilege. Kernels and headers before Linux 5.11 do not know it.
  constexpr int kUserModeOnly = 1;
  const auto open_with = [](int flags) {
    return Fd(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | flags)));
  };
  Fd events = open_with(kUserModeOnly);
  if (!events && errno == EINVAL) events = open_with(0);
  uffdio_api api{};
  api.api = UFFD_API;
  api.features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP;
  if (!events || ioctl(events.get(), UFFDIO_API, &api) != 0) return {};
  return events;
}

Fd open_flag() { return Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd"); }

AddressRange changed_by(const uffd_msg& event) {
  if (event.event == UFFD_EVENT_REMAP) {
    return {event.arg.remap.from, event.arg.remap.from + event.arg.remap.len};
  }
  return {event.arg.remove.start, event.arg.remove.end};
}

// A userfaultfd in write-protect mode with nothing protected: it reports munmap, mremap, brk,
// MAP_FIXED and madvise, and never a fault. The thread that made such a call sleeps until ours has
// read the event, so ours must never allocate, free or wait for anything that the other may hold.
class UserfaultMonitor final : public UnmapMonitor {
 public:
  explicit UserfaultMonitor(Fd events);
  ~UserfaultMonitor() override;

  bool passes_self_test();

  bool watch(AddressRange range) override;
  bool settled() const override;
  std::vector<AddressRange> take_changes() override;
  int alert_fd() const override { return alert_.get(); }
  void quieten() const override;

 private:
  bool subscribe(AddressRange pages) const;
  void unsubscribe_everywhere() const;
  void run();
  void read_events();
  void record(AddressRange change);

  Fd events_;
  Fd alert_;
  Fd stop_;
  Mapping probe_;

  // What the list of mappings last said, since reading it costs more than registering a buffer.
  RecentRanges watched_;
  RecentRanges unwatchable_;
  std::chrono::steady_clock::time_point unwatchable_until_;

  std::mutex mutex_;
  std::array<AddressRange, kMostChanges> changes_;
  std::size_t change_count_ = 0;

  BackgroundThread thread_;
};

UserfaultMonitor::UserfaultMonitor(Fd events)
    : events_(std::move(events)),
      alert_(open_flag()),
      stop_(open_flag()),
      probe_(Mapping::anonymous(page_size())),
      thread_("railmpi-unmap", [this] { run(); }) {}

UserfaultMonitor::~UserfaultMonitor() {
  unsubscribe_everywhere();
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool UserfaultMonitor::watch(AddressRange range) {
  const auto holds_it = [&](AddressRange known) { return known.contains(range); };
  if (std::ranges::any_of(watched_, holds_it)) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now >= unwatchable_until_) {
    unwatchable_.clear();
    unwatchable_until_ = now + kUnwatchableFor;
  }
  if (std::ranges::any_of(unwatchable_, holds_it)) return false;

  // Watching a part would split the mapping, and the program's own mremap() of it would then fail.
  const Mappings before = mappings_around(range);
  if (!before.writable_anonymous || !subscribe(before.range)) {
    remember(unwatchable_, before.range);
    return false;
  }
  // Another thread may have replaced a part meanwhile. A mapping is watched as a whole or not at
  // all, so those that now hold the buffer are.
  const Mappings after = mappings_around(range);
  if (after.writable_anonymous) remember(watched_, after.range);
  return true;
}

bool UserfaultMonitor::settled() const {
  // Unprotecting a page that is not protected does nothing, but is refused during a change.
  const AddressRange page = AddressRange::of(probe_.bytes());
  uffdio_writeprotect request{{page.begin, page.size()}, UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  return ioctl(events_.get(), UFFDIO_WRITEPROTECT, &request) == 0;
}

std::vector<AddressRange> UserfaultMonitor::take_changes() {
  // The allocator may unmap, so it must not run under the lock.
  std::vector<AddressRange> taken;
  std::unique_lock lock(mutex_);
  if (change_count_ == 0) return taken;
  lock.unlock();
  taken.reserve(kMostChanges);
  lock.lock();
  taken.assign(changes_.begin(), changes_.begin() + std::exchange(change_count_, 0));
  lock.unlock();
  for (const AddressRange change : taken) {
    std::erase_if(watched_, [&](AddressRange known) { return known.overlaps(change); });
  }
  return taken;
}

void UserfaultMonitor::quieten() const {
  eventfd_t count = 0;
  eventfd_read(alert_.get(), &count);
}

bool UserfaultMonitor::subscribe(AddressRange pages) const {
  uffdio_register request{{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(events_.get(), UFFDIO_REGISTER, &request) == 0;
}

// Closing the descriptor is not enough: a forked child may hold a copy, and our next munmap would
// then wait for ever. Watches move with mremap, so every mapping is a candidate.
void UserfaultMonitor::unsubscribe_everywhere() const {
  for (const AddressRange mapping : anonymous_mappings()) {
    // Subscribing fails for a mapping that belongs to a userfaultfd of the program's own.
    uffdio_range range{mapping.begin, mapping.size()};
    if (subscribe(mapping)) ioctl(events_.get(), UFFDIO_UNREGISTER, &range);
  }
}

bool UserfaultMonitor::passes_self_test() {
  const std::size_t page = page_size();
  const Mapping scratch = Mapping::anonymous(page);
  const auto reported = [&](const std::byte* start) {
    const std::vector<AddressRange> changes = take_changes();
    return std::any_of(changes.begin(), changes.end(), [&](AddressRange change) {
      return change.contains(AddressRange::of({start, page}));
    });
  };
  if (!subscribe(AddressRange::of(probe_.bytes())) ||
      !subscribe(AddressRange::of(scratch.bytes()))) {
    return false;
  }

  std::byte* const place = scratch.data();
  madvise(place, page, MADV_DONTNEED);
  if (!reported(place)) return false;
  // This page has no owner, since the move leaves a hole that another thread may take at once.
  auto* const moved = static_cast<std::byte*>(
      mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (moved == MAP_FAILED) return false;
  if (!subscribe(AddressRange::of({moved, page})) ||
      mremap(moved, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, place) != place) {
    munmap(moved, page);
    return false;
  }
  return reported(moved) &&
         mmap(place, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == place &&
         reported(place);
}

void UserfaultMonitor::run() {
  std::array<pollfd, 2> sources{{{events_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  while (sources[1].revents == 0) {
    if (::poll(sources.data(), sources.size(), -1) > 0) read_events();
  }
}

void UserfaultMonitor::read_events() {
  // Reading releases the thread that made the change. With the lock taken first, that thread cannot
  // get through take_changes() before the change is recorded.
  const std::lock_guard lock(mutex_);
  uffd_msg event{};
  while (read(events_.get(), &event, sizeof event) == sizeof event) record(changed_by(event));
}

void UserfaultMonitor::record(AddressRange change) {
  if (change_count_ == 0) eventfd_write(alert_.get(), 1);
  // An allocator that gives the same memory back again and again must not fill the list.
  if (change_count_ > 0 && changes_[change_count_ - 1].contains(change)) return;
  if (change_count_ == changes_.size()) {
    changes_.back() = kAllMemory;
  } else {
    changes_[change_count_++] = change;
  }
}

}  // namespace

// Weak, so that the simulator can put its own kernels in its place.
[[gnu::weak]] std::unique_ptr<UnmapMonitor> UnmapMonitor::start() {
  Fd events = open_userfaultfd();
  if (!events) return nullptr;
  try {
    auto monitor = std::make_unique<UserfaultMonitor>(std::move(events));
    return monitor->passes_self_test() ? std::move(monitor) : nullptr;
  } catch (const std::runtime_error&) {
    return nullptr;  // out of descriptors or threads
  }
}

}  // namespace railmpi
