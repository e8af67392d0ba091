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

#include "base/system/thread.hpp"

namespace railmpi {
namespace {

constexpr AddressRange kAllMemory{0, UINTPTR_MAX};

Fd open_userfaultfd() {
  // Without the last flag it takes a privilege.
  Fd events(
      static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)));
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

}  // namespace

std::unique_ptr<UnmapMonitor> UnmapMonitor::start() {
  Fd events = open_userfaultfd();
  if (!events) return nullptr;
  try {
    std::unique_ptr<UnmapMonitor> monitor(new UnmapMonitor(std::move(events)));
    return monitor->passes_self_test() ? std::move(monitor) : nullptr;
  } catch (const std::runtime_error&) {
    return nullptr;  // out of descriptors or threads
  }
}

UnmapMonitor::UnmapMonitor(Fd events)
    : events_(std::move(events)),
      alert_(open_flag()),
      stop_(open_flag()),
      probe_(Mapping::anonymous(page_size())),
      thread_("railmpi-unmap", [this] { run(); }) {}

UnmapMonitor::~UnmapMonitor() {
  unsubscribe_everywhere();
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool UnmapMonitor::watch(AddressRange range) {
  // Watching a part would split the mapping, and the program's own mremap() of it would then fail.
  const auto mappings = writable_anonymous_around(range);
  return mappings && subscribe(*mappings);
}

bool UnmapMonitor::settled() const {
  // Unprotecting a page that is not protected does nothing, but is refused during a change.
  const AddressRange page = AddressRange::of(probe_.bytes());
  uffdio_writeprotect request{{page.begin, page.size()}, UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  return ioctl(events_.get(), UFFDIO_WRITEPROTECT, &request) == 0;
}

std::vector<AddressRange> UnmapMonitor::take_changes() {
  // The allocator may unmap, so it must not run under the lock.
  std::vector<AddressRange> taken;
  std::unique_lock lock(mutex_);
  if (change_count_ == 0) return taken;
  lock.unlock();
  taken.reserve(kMostChanges);
  lock.lock();
  taken.assign(changes_.begin(), changes_.begin() + std::exchange(change_count_, 0));
  return taken;
}

void UnmapMonitor::quieten() const {
  eventfd_t count = 0;
  eventfd_read(alert_.get(), &count);
}

bool UnmapMonitor::subscribe(AddressRange pages) const {
  uffdio_register request{{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(events_.get(), UFFDIO_REGISTER, &request) == 0;
}

// Closing the descriptor is not enough: a forked child may hold a copy, and our next munmap would
// then wait for ever. Watches move with mremap, so every mapping is a candidate.
void UnmapMonitor::unsubscribe_everywhere() const {
  for (const AddressRange mapping : anonymous_mappings()) {
    // Subscribing fails for a mapping that belongs to a userfaultfd of the program's own.
    uffdio_range range{mapping.begin, mapping.size()};
    if (subscribe(mapping)) ioctl(events_.get(), UFFDIO_UNREGISTER, &range);
  }
}

bool UnmapMonitor::passes_self_test() {
  const std::size_t page = page_size();
  const Mapping scratch = Mapping::anonymous(3 * page);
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

  // No step leaves a hole, which another thread could take before `scratch` is unmapped.
  std::byte* const first = scratch.data();
  std::byte* const second = first + page;
  std::byte* const third = second + page;
  madvise(first, page, MADV_DONTNEED);
  if (!reported(first)) return false;
  mremap(second, page, page, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, third);
  if (!reported(second)) return false;
  return mmap(first, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == first &&
         reported(first);
}

void UnmapMonitor::run() {
  std::array<pollfd, 2> sources{{{events_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
  while (sources[1].revents == 0) {
    if (::poll(sources.data(), sources.size(), -1) > 0) read_events();
  }
}

void UnmapMonitor::read_events() {
  // Reading releases the thread that made the change. With the lock taken first, that thread cannot
  // get through take_changes() before the change is recorded.
  const std::lock_guard lock(mutex_);
  uffd_msg event{};
  while (read(events_.get(), &event, sizeof event) == sizeof event) record(changed_by(event));
}

void UnmapMonitor::record(AddressRange change) {
  if (change_count_ == 0) eventfd_write(alert_.get(), 1);
  // An allocator that gives the same memory back again and again must not fill the list.
  if (change_count_ > 0 && changes_[change_count_ - 1].contains(change)) return;
  if (change_count_ == changes_.size()) {
    changes_.back() = kAllMemory;
  } else {
    changes_[change_count_++] = change;
  }
}

}  // namespace railmpi
