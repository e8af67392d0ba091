// Random nested types, against their type maps.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "datatype/pack/external32.hpp"
#include "datatype/pack/runs.hpp"
#include "datatype/types/constructors.hpp"
#include "datatype/types/stored.hpp"
#include "unit/datatype/property.hpp"
#include "unit/datatype/type_map.hpp"

namespace railmpi::datatype {
namespace {

using test::check_property;
using test::pick;
using test::require;

constexpr int kDepth = 3;

Bytes noise(std::size_t size, unsigned seed) {
  std::minstd_rand generator(seed);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(generator() >> 8);
  return bytes;
}

// An array of a random type, in memory that is just large enough.
struct Array {
  explicit Array(unsigned seed) : sample(pick_type(kDepth)), count(pick(1, 4)) {
    TypeMap whole;
    whole.add_array(sample.map, 0, count);
    lowest = whole.true_bounds().lower;
    memory = noise(whole.true_bounds().extent(), seed);
    places = whole.bytes();
    for (Displacement& place : places) place -= lowest;
  }

  Buffer buffer() const { return sample.type->buffer(displaced(memory.data(), -lowest), count); }
  Bytes packed() const {
    Bytes bytes;
    for (const Displacement place : places) bytes.push_back(memory[place]);
    return bytes;
  }
  // MPI forbids a receive into a type that overlaps itself. Here such a byte may get any of its
  // values.
  bool has_unpacked(ByteView bytes, const Bytes& before) const {
    std::vector<bool> right(memory.size());
    for (std::size_t place = 0; place < memory.size(); ++place)
      right[place] = memory[place] == before[place];
    for (std::size_t index = 0; index < bytes.size(); ++index) right[places[index]] = false;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      if (memory[places[index]] == bytes[index]) right[places[index]] = true;
    }
    return std::ranges::find(right, false) == right.end();
  }

  Sample sample;
  Count count;
  Displacement lowest;
  Bytes memory;
  std::vector<Displacement> places;
};

void for_random_fragments(std::size_t size, const std::function<void(Count, Count)>& visit) {
  const auto total = static_cast<Count>(size);
  const Count longest = std::max(pick(1, total + 1), total / 20);
  for (Count offset = 0; offset < total;) {
    const Count length = std::min(pick(1, longest), total - offset);
    visit(offset, length);
    offset += length;
  }
}

TEST(TypeModel, SizeAndBoundsAgree) {
  check_property(800, [] {
    const auto [type, map] = pick_type(kDepth);
    require(type->size() == std::ssize(map.bytes()), "size");
    require(type->lower_bound() == map.bounds().lower, "lower bound");
    require(type->extent() == map.bounds().extent(), "extent");
    require(type->true_lower_bound() == map.true_bounds().lower, "true lower bound");
    require(type->true_extent() == map.true_bounds().extent(), "true extent");
  });
}

TEST(TypeModel, AnyFragmentIsPacked) {
  check_property(600, [] {
    const Array array(1);
    const Bytes expected = array.packed();
    require(array.buffer().size == expected.size(), "size");
    for_random_fragments(expected.size(), [&](Count offset, Count length) {
      Bytes fragment(length);
      array.buffer().pack(offset, fragment);
      require(std::equal(fragment.begin(), fragment.end(), expected.begin() + offset), "fragment");
    });
  });
}

TEST(TypeModel, UnpackingTouchesOnlyTheMap) {
  check_property(600, [] {
    const Array array(1);
    const Bytes message = noise(pick(0, std::ssize(array.places)), 2);
    const Bytes before = array.memory;
    for_random_fragments(message.size(), [&](Count offset, Count length) {
      array.buffer().unpack(offset, ByteView(message).subspan(offset, length));
    });
    require(array.has_unpacked(message, before), "memory");
  });
}

TEST(TypeModel, CopyConvertsBetweenTypes) {
  check_property(300, [] {
    const Array from(1);
    const Array to(2);
    Bytes message = from.packed();
    message.resize(std::min(message.size(), to.places.size()));
    const Bytes before = to.memory;
    copy(from.buffer(), to.buffer(), message.size());
    require(to.has_unpacked(message, before), "memory");
  });
}

TEST(TypeModel, BasicElementsAreCounted) {
  check_property(300, [] {
    const auto [type, map] = pick_type(kDepth);
    Count bytes = 0;
    Count elements = 0;
    for (int repetition = 0; repetition < 2; ++repetition) {
      for (const TypeMap::Entry& entry : map.entries) {
        if (entry.size > 1) require(!type->basic_elements_in(bytes + 1), "inside an element");
        bytes += entry.size;
        ++elements;
        require(type->basic_elements_in(bytes) == elements, "elements");
        require(type->size_of_basic_elements(elements) == bytes, "bytes");
      }
    }
  });
}

TEST(TypeModel, RunsHoldTheSameBytes) {
  check_property(400, [] {
    const Array array(1);
    const Layout layout(array.sample.type->shape().pattern, array.sample.type->extent());
    for_random_fragments(array.places.size(), [&](Count offset, Count length) {
      std::vector<Displacement> places;
      for (const Series& series : series_of(layout, -array.lowest, offset, length)) {
        for (Count byte = 0; byte < series.count * series.size; ++byte) {
          places.push_back(series[byte / series.size].start + byte % series.size);
        }
      }
      require(std::ranges::equal(places, std::span(array.places).subspan(offset, length)), "runs");
      require(locate(layout, offset) - array.lowest == places.front(), "first byte");
    });
  });
}

TEST(TypeModel, OrderFollowsTheBytes) {
  check_property(800, [] {
    const auto [type, map] = pick_type(kDepth);
    const std::vector<Displacement> places = map.bytes();
    const Order order = order_of(*type->shape().pattern);
    const bool ascends = std::ranges::adjacent_find(places, std::greater_equal()) == places.end();
    require((order == Order::kForward) == ascends, "forward");
  });
}

// The samples' only type whose bytes are not simply reversed is long double, which has 16.
TEST(TypeModel, External32ReversesEachElement) {
  check_property(400, [] {
    const Array array(1);
    const Type& type = *array.sample.type;
    const Bytes native = array.packed();
    require(stored_form(array.sample.type, external32_size)->size() == type.size(), "size");
    Bytes external(native.size());
    to_external32(type, array.buffer(), external.data());
    for (Count offset = 0; offset < std::ssize(native);) {
      for (const auto& [displacement, size] : array.sample.map.entries) {
        const ByteView element = ByteView(native).subspan(offset, size);
        require(size == 16 || std::equal(element.rbegin(), element.rend(), &external[offset]),
                "element");
        offset += size;
      }
    }
  });
}

}  // namespace
}  // namespace railmpi::datatype
