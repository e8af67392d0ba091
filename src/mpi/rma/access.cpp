#include "mpi/rma/access.hpp"

#include <algorithm>

#include "mpi/core/instance.hpp"

namespace railmpi::mpi {
namespace window {
namespace {

using datatype::Category;
using datatype::Predefined;

// Checks a place. The buffer's base is an address if the target is direct, and else an offset.
Buffer locate(const Place& place, Window& window) {
  window.check_rank(place.rank);
  const Member& member = window.members[place.rank];
  const datatype::Type& type = *place.datatype->type;
  const bool dynamic = window.flavor == Window::Flavor::kDynamic;
  if (place.displacement < 0 && !dynamic) {
    fail(ErrorClass::kDisp, "target_disp is {}, which is negative", place.displacement);
  }
  if (type.packed_size(place.count) == 0) return {};

  const __int128_t offset = __int128_t{place.displacement} * member.unit;
  const __int128_t spread = __int128_t{place.count - 1} * type.extent();
  const __int128_t first = offset + type.true_lower_bound();
  const __int128_t limit = dynamic ? std::numeric_limits<Displacement>::max() : member.size;
  if (first + std::min<__int128_t>(spread, 0) < 0 ||
      first + std::max<__int128_t>(spread, 0) + type.true_extent() > limit) {
    fail(ErrorClass::kRmaRange,
         "{} elements of extent {} at displacement {} are outside the window of rank {}{}",
         place.count, type.extent(), place.displacement, place.rank,
         dynamic ? ""
                 : fmt::format(", which has {} bytes in units of {}", member.size, member.unit));
  }
  return type.buffer(datatype::displaced(member.base, static_cast<Displacement>(offset)),
                     place.count);
}

void require_room(std::string_view from, std::size_t size, std::string_view to, std::size_t room) {
  if (size > room) {
    fail(ErrorClass::kTruncate, "the {} has {} bytes, but the {} has room for {}", from, size, to,
         room);
  }
}

Predefined basic_of(const Datatype& datatype, std::string_view role) {
  const std::optional<Predefined> basic = datatype.type->shape().basic;
  if (!basic) fail(ErrorClass::kType, "the {}'s datatype mixes predefined types", role);
  return *basic;
}

// Two names for one kind of number, such as MPI_LONG and MPI_INT64_T, go together.
void require_elements(const Data& data, std::string_view role, Predefined basic) {
  if (data.buffer.size == 0) return;
  const Predefined own = basic_of(*data.datatype, role);
  if (own == basic) return;
  const datatype::Description& ours = datatype::describe(own);
  const datatype::Description& theirs = datatype::describe(basic);
  if (ours.value != theirs.value || ours.second != theirs.second) {
    fail(ErrorClass::kType, "the {} is made of {}, but the target of {}", role, ours.name,
         theirs.name);
  }
}

// Another thread may free a call's datatypes while it waits for a lock or for room.
struct HeldTypes {
  HeldTypes(const Place& place, const Data& origin, const Data& result = {})
      : target(*place.datatype), origin(origin.keep()), result(result.keep()) {}

  Ref<Datatype> target;
  Ref<Datatype> origin;
  Ref<Datatype> result;
};

// Updates a stretch of a located place.
void update_part(const Update& update, const Data& former, const Place& place, const Buffer& there,
                 Stretch stretch, Window& window) {
  const Predefined basic = basic_of(*place.datatype, "target");
  require_elements(update.operand, "origin", basic);
  require_elements(former, "result", basic);
  const Arithmetic arithmetic(update.operation, basic);
  window.epochs.admit(place.rank);
  const Buffer& operand = update.operand.buffer;
  if (const Member& member = window.members[place.rank]; member.direct()) {
    window::accumulate(*member.locks, arithmetic, operand, there, former.buffer, stretch);
    window.epochs.note_store();
  } else {
    window.origin.accumulate(place.rank, arithmetic, operand, there, former, stretch);
  }
}

void require_swappable(const Datatype& datatype) {
  const datatype::Type& type = *datatype.type;
  if (!type.predefined() && type.contents().combiner != datatype::Combiner::kF90Integer) {
    fail(ErrorClass::kType, "datatype is not predefined");
  }
  const datatype::Description& basic = datatype::describe(basic_of(datatype, "target"));
  switch (basic.category) {
    case Category::kCInteger:
    case Category::kFortranInteger:
    case Category::kLogical:
    case Category::kByte: return;
    default: fail(ErrorClass::kType, "{} is not an integer, a logical or a byte", basic.name);
  }
}

// The local completion of the commands to one target so far.
class Completion final : public Activity {
 public:
  Completion(window::Origin& origin, int rank)
      : origin_(origin), rank_(rank), serial_(origin.latest(rank)) {}

  void start() override {}
  bool done() override { return origin_.reached(rank_, serial_); }
  void conclude(bool watches) override {
    origin_.check(rank_, serial_);
    if (!watches) origin_.report_errors();
  }
  Status status() const override { return {}; }
  // An operation that has begun cannot be called back.
  void cancel() override {}

 private:
  window::Origin& origin_;
  int rank_;
  window::Origin::Serial serial_;
};

Request& request_for(int rank, Window& window) {
  if (rank == kProcNull || window.members[rank].direct()) {
    return instance->requests.shared(Request::Kind::kSent);
  }
  return started_request(&window, std::make_unique<Completion>(window.origin, rank));
}

}  // namespace
}  // namespace window

void window::put_anyhow(const Data& data, const Place& place, Window& window) {
  if (place.rank == kProcNull) return;
  const window::HeldTypes held(place, data);
  const Buffer there = window::locate(place, window);
  window::require_room("origin", data.buffer.size, "target", there.size);
  if (data.buffer.size == 0) return;
  window.epochs.admit(place.rank);
  if (!window.members[place.rank].direct()) return window.origin.put(place.rank, data, there);
  datatype::copy(data.buffer, there, data.buffer.size);
  window.epochs.note_store();
}

void window::get_anyhow(const Data& data, const Place& place, Window& window) {
  if (place.rank == kProcNull) return;
  const window::HeldTypes held(place, data);
  const Buffer there = window::locate(place, window);
  window::require_room("target", there.size, "origin", data.buffer.size);
  if (there.size == 0) return;
  window.epochs.admit(place.rank);
  if (!window.members[place.rank].direct()) return window.origin.get(place.rank, data, there);
  datatype::copy(there, data.buffer, there.size);
}

void accumulate(const Update& update, const Place& place, Window& window) {
  if (place.rank == kProcNull) return;
  const window::HeldTypes held(place, update.operand);
  const Buffer there = window::locate(place, window);
  const std::size_t size = update.operand.buffer.size;
  window::require_room("origin", size, "target", there.size);
  if (size != 0) window::update_part(update, {}, place, there, {0, size}, window);
}

void get_accumulate(const Update& update, const Data& result, const Place& place, Window& window) {
  if (place.rank == kProcNull) return;
  const window::HeldTypes held(place, update.operand, result);
  const Buffer there = window::locate(place, window);
  const std::size_t size = update.operand.buffer.size;
  window::require_room("origin", size, "target", there.size);
  window::require_room("target", there.size, "result", result.buffer.size);
  if (size < there.size) {
    // What is not updated is fetched too. No byte is fetched twice, since answers land in any
    // order.
    window::update_part({datatype::Operation::kNoOp}, result, place, there, {size, there.size},
                        window);
  }
  if (size != 0) window::update_part(update, result, place, there, {0, size}, window);
}

void compare_and_swap(const Data& desired, const Data& expected, const Data& result,
                      const Place& place, Window& window) {
  window::require_swappable(*place.datatype);
  if (place.rank == kProcNull) return;
  const Buffer there = window::locate(place, window);
  window.epochs.admit(place.rank);
  const ByteView wanted(desired.buffer.base, there.size);
  const ByteView awaited(expected.buffer.base, there.size);
  if (const window::Member& member = window.members[place.rank]; member.direct()) {
    window::compare_and_swap(*member.locks, wanted, awaited, there.base, result.buffer.base);
    window.epochs.note_store();
  } else {
    window.origin.compare_and_swap(place.rank, wanted, awaited, there, result);
  }
}

Request& rput(const Data& data, const Place& place, Window& window) {
  put(data, place, window);
  return window::request_for(place.rank, window);
}

Request& rget(const Data& data, const Place& place, Window& window) {
  get(data, place, window);
  return window::request_for(place.rank, window);
}

Request& raccumulate(const Update& update, const Place& place, Window& window) {
  accumulate(update, place, window);
  return window::request_for(place.rank, window);
}

Request& rget_accumulate(const Update& update, const Data& result, const Place& place,
                         Window& window) {
  get_accumulate(update, result, place, window);
  return window::request_for(place.rank, window);
}

}  // namespace railmpi::mpi
