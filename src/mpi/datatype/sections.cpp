#include "mpi/datatype/sections.hpp"

#include <algorithm>

#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {
namespace {

// A function of the program's may touch the padding of the last element.
std::size_t size_with_padding(const datatype::Shape& shape) {
  constexpr Displacement kMostPadding = 4096;
  const Displacement end = shape.true_bounds.upper;
  return static_cast<std::size_t>(std::clamp(shape.bounds.upper, end, end + kMostPadding));
}

class ActivityOnCopy final : public Activity {
 public:
  ActivityOnCopy(std::unique_ptr<SectionCopy> copy, std::unique_ptr<Activity> inner)
      : copy_(std::move(copy)), inner_(std::move(inner)) {}

  void start() override {
    copy_->fetch();
    stored_ = false;
    inner_->start();
  }
  bool done() override { return inner_->done(); }
  engine::Want want() const override { return inner_->want(); }
  // A program that has only watched it end may change the results before it waits.
  void conclude(bool watches) override {
    if (!std::exchange(stored_, true)) copy_->store();
    inner_->conclude(watches);
  }
  Status status() const override { return inner_->status(); }
  void cancel() override { inner_->cancel(); }

 private:
  std::unique_ptr<SectionCopy> copy_;
  std::unique_ptr<Activity> inner_;
  bool stored_ = false;
};

}  // namespace

Ref<Datatype> datatype_in_section(const ArraySection& section, Count count, Datatype& element) {
  auto whole = make<Datatype>(datatype::make_in_section(section, 0, count, element.type));
  whole->given_with_section = Ref(element);
  whole->commit();
  return whole;
}

SectionCopy::SectionCopy(void* base, TypePtr placed, TypePtr plain, bool is_output)
    : base_(base),
      placed_(std::move(placed)),
      plain_(std::move(plain)),
      is_output_(is_output),
      bytes_(std::make_unique_for_overwrite<std::byte[]>(size_with_padding(plain_->shape()))) {
  // An output too, since a call need not fill it.
  fetch();
}

void SectionCopy::fetch() const {
  datatype::copy(placed_->buffer(base_, 1), plain_->buffer(address(), 1), plain_->packed_size(1));
}

void SectionCopy::store() const {
  if (!is_output_) return;
  datatype::copy(plain_->buffer(address(), 1), placed_->buffer(base_, 1), plain_->packed_size(1));
}

void attach_copy(Request& request, std::unique_ptr<SectionCopy> copy) {
  request.activity = std::make_unique<ActivityOnCopy>(std::move(copy), std::move(request.activity));
}

}  // namespace railmpi::mpi
