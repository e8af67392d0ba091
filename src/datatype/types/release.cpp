#include "datatype/types/release.hpp"

#include <vector>

namespace railmpi::datatype {

[[gnu::noinline]] void release_last_in_turn(std::shared_ptr<const void> link) {
  using Links = std::vector<std::shared_ptr<const void>>;
  thread_local Links* outermost = nullptr;
  if (outermost != nullptr) return outermost->push_back(std::move(link));

  Links waiting;
  outermost = &waiting;
  link.reset();
  while (!waiting.empty()) {
    // Taken out first, since its destructor adds to the list.
    const std::shared_ptr<const void> next = std::move(waiting.back());
    waiting.pop_back();
  }
  outermost = nullptr;
}

}  // namespace railmpi::datatype
