// Types that are large enough for the vector kernels, the tiles and the tables, against a plain
// list of their runs. Every array ends or starts at a page that may not be touched.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "datatype/pack/runs.hpp"
#include "datatype/types/constructors.hpp"
#include "unit/datatype/instruction_sets.hpp"

namespace railmpi::datatype {
namespace {

using List = std::vector<Count>;

class Random {
 public:
  explicit Random(unsigned seed) : generator_(seed) {}
  Count operator()(Count least, Count most) {
    return least + static_cast<Count>(generator_() % (most - least + 1));
  }
  Count among(const List& choices) { return choices[(*this)(0, std::ssize(choices) - 1)]; }

 private:
  std::mt19937 generator_;
};

// Random bytes between two pages that are not accessible, and against one of them.
class Guarded : NonCopyable {
 public:
  Guarded(std::size_t size, Random& random) : room_(round_up(size, page_)) {
    mapping_ = static_cast<std::byte*>(
        mmap(nullptr, room_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + page_, room_, PROT_READ | PROT_WRITE);
    bytes = {mapping_ + page_ + random(0, 1) * (room_ - size), size};
    auto state = static_cast<std::uint32_t>(random(0, 1 << 30));
    for (std::byte *at = bytes.data(), *end = at + size; at != end; ++at)
      *at = static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24);
  }
  ~Guarded() { munmap(mapping_, room_ + 2 * page_); }

  Bytes now() const { return {bytes.begin(), bytes.end()}; }

  MutableBytes bytes;

 private:
  std::size_t page_ = getpagesize();
  std::size_t room_;
  std::byte* mapping_;
};

// A type whose runs do not overlap, and those runs.
struct Model {
  TypePtr type;
  std::vector<Run> runs;

  void add(const Model& old, Displacement at) {
    for (const Run& run : old.runs) runs.push_back({at + run.start, run.size});
  }
};

Model bytes(Count size) {
  return {make_contiguous(size, make_predefined(Predefined::kByte)), {{0, size}}};
}

Model strided(Count count, Displacement stride, const Model& old) {
  Model model{make_hvector(count, 1, stride, old.type), {}};
  for (Count copy = 0; copy < count; ++copy) model.add(old, copy * stride);
  return model;
}

// Copies with a gap between them, in either direction.
Model spaced(Count count, Count gap, const Model& old, Random& random) {
  return strided(count, (old.type->true_extent() + gap) * (random(0, 7) == 0 ? -1 : 1), old);
}

Model joined(const std::vector<Model>& members, Count unit, Random& random) {
  std::vector<std::pair<Displacement, const Model*>> placed;
  Displacement next = random(-9, 9) * unit;
  for (const Model& member : members) {
    placed.emplace_back(next - member.type->true_lower_bound(), &member);
    next += member.type->true_extent() + random(0, 6) * unit;
  }
  if (random(0, 3) == 0) std::ranges::shuffle(placed, std::minstd_rand(random(1, 99)));
  Model model;
  List places;
  std::vector<TypePtr> types;
  for (const auto& [place, member] : placed) {
    model.add(*member, place);
    places.push_back(place);
    types.push_back(member->type);
  }
  model.type = make_struct(List(places.size(), 1), places, types);
  return model;
}

// Some blocks are empty, and some touch.
Model indexed(Count blocks, Count unit, Count longest, Random& random) {
  const Displacement start = random(-9, 9);
  const TypePtr element = make_hindexed_block(1, List{start}, bytes(unit).type);
  std::vector<std::pair<Count, Count>> placed;
  for (Count next = random(-9, 9); std::ssize(placed) < blocks;) {
    const Count length = longest > 1 && placed.size() % 7 == 1 ? 0 : random(1, longest);
    placed.emplace_back(next, length);
    next += length + random(0, 6);
  }
  if (random(0, 3) == 0) std::ranges::shuffle(placed, std::minstd_rand(random(1, 99)));
  Model model;
  List places;
  std::vector<int> lengths;
  for (const auto& [place, length] : placed) {
    if (length != 0) model.runs.push_back({start + place * unit, length * unit});
    places.push_back(place);
    lengths.push_back(static_cast<int>(length));
  }
  model.type = longest == 1 ? make_indexed_block(1, places, element)
                            : make_indexed(lengths, places, element);
  return model;
}

Model irregular(Count blocks, Random& random) {
  const Count unit = random.among({1, 2, 4, 8, 12, 24, 104});
  const Count longest = random.among({1, 3, 5, unit > 8 ? 7 : 80});
  if (random(0, 1) == 0) return indexed(blocks, unit, longest, random);
  std::vector<Model> members(blocks);
  for (Model& member : members) member = bytes(unit * random(1, longest));
  return joined(members, unit, random);
}

Model dense_vector(Count count, Random& random) {
  const Count unit = random.among({1, 2, 4, 8});
  return spaced(count, unit * random.among({1, 1, 2, 3, 4}),
                bytes(unit * random.among({1, 1, 1, 2, 3})), random);
}

Model pick_model(Random& random) {
  switch (random(0, 9)) {
    case 0: return dense_vector(random(100, 600), random);
    case 1:
      return spaced(random(2, 9), random(0, 40), dense_vector(random(2, 200), random), random);
    case 2: return spaced(random(1, 150), random(1, 70), bytes(random(1, 110)), random);
    case 3: return spaced(random(2, 5), random(1, 70), bytes(random(900, 3000)), random);
    case 4: return irregular(random(8, 120), random);
    case 5: return spaced(random(1, 90), random(0, 30), irregular(random(2, 9), random), random);
    case 6: {
      const std::vector members{irregular(random(1, 6), random),
                                dense_vector(random(2, 5), random)};
      return spaced(random(1, 70), 0, joined(members, 1, random), random);
    }
    case 7: return joined(std::vector(random(8, 40), irregular(random(2, 6), random)), 8, random);
    case 8: {
      std::vector<Model> fields(random(2, 5));
      for (Model& field : fields) field = bytes(random(1, random.among({4, 30})));
      return spaced(random(30, 200), random(0, 9), joined(fields, random(1, 4), random), random);
    }
    default: {
      const Count size = random.among({1, 4, 8, 16, 24});
      const Count columns = random(2, 40);
      const Model column = strided(random(2, 80), (columns + random(0, 2)) * size, bytes(size));
      return strided(columns, random(0, 3) == 0 ? -size : size, column);
    }
  }
}

// One element of a model, in memory.
struct Instance {
  Instance(const Model& of, Random& random) : model(of), memory(of.type->true_extent(), random) {}

  Displacement lowest() const { return model.type->true_lower_bound(); }
  Buffer buffer() const { return model.type->buffer(displaced(memory.bytes.data(), -lowest()), 1); }
  Bytes packed() const {
    Bytes stream(model.type->size());
    std::byte* next = stream.data();
    for (const auto& [start, size] : model.runs)
      next = std::copy_n(&memory.bytes[start - lowest()], size, next);
    return stream;
  }
  Bytes after_unpacking(ByteView stream, Count offset = 0) const {
    Bytes after = memory.now();
    Count at = -offset;
    for (const auto& [start, size] : model.runs) {
      const Count first = std::max<Count>(at, 0);
      const Count end = std::min<Count>(at + size, std::ssize(stream));
      if (first < end)
        std::copy_n(&stream[first], end - first, &after[start - lowest() + first - at]);
      at += size;
    }
    return after;
  }

  const Model& model;
  Guarded memory;
};

template <typename Check>
void for_random_models(unsigned cases, const Check& check) {
  for (unsigned seed = 0; seed < cases && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    // A type is compiled for the instructions that are there when it is made.
    on_each_instruction_set([&] {
      Random random(seed);
      check(pick_model(random), random);
    });
  }
}

// The whole stream, or any part of it.
std::pair<Count, Count> pick_fragment(const Model& model, Random& random) {
  const Count size = model.type->size();
  if (random(0, 1) == 0) return {0, size};
  const Count offset = random(0, size - 1);
  return {offset, random(1, std::min(size - offset, random.among({20, size, size})))};
}

TEST(Packing, AnyFragmentIsPacked) {
  for_random_models(600, [](const Model& model, Random& random) {
    const Instance array(model, random);
    const auto [offset, size] = pick_fragment(model, random);
    const Guarded fragment(size, random);
    array.buffer().pack(offset, fragment.bytes);
    EXPECT_EQ(std::memcmp(fragment.bytes.data(), &array.packed()[offset], size), 0);
  });
}

TEST(Packing, UnpackingChangesOnlyTheFragmentsBytes) {
  for_random_models(600, [](const Model& model, Random& random) {
    const Instance array(model, random);
    const auto [offset, size] = pick_fragment(model, random);
    const Guarded fragment(size, random);
    const Bytes expected = array.after_unpacking(fragment.bytes, offset);
    array.buffer().unpack(offset, fragment.bytes);
    EXPECT_TRUE(array.memory.now() == expected);
  });
}

void check_copy(const Model& from_model, const Model& to_model, Random& random) {
  const Instance from(from_model, random);
  const Instance to(to_model, random);
  const Count most = std::min(from_model.type->size(), to_model.type->size());
  const Count size = random(0, 2) == 0 ? random(0, most) : most;
  const Bytes expected = to.after_unpacking(ByteView(from.packed()).first(size));
  copy(from.buffer(), to.buffer(), size);
  EXPECT_TRUE(to.memory.now() == expected);
}

TEST(Packing, CopiesWithinOneType) {
  for_random_models(300,
                    [](const Model& model, Random& random) { check_copy(model, model, random); });
}

TEST(Packing, CopiesBetweenAnyTwoTypes) {
  for_random_models(300, [](const Model& model, Random& random) {
    check_copy(model, pick_model(random), random);
  });
}

TEST(Packing, CopiesBetweenStridesOfOneBlock) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Random random(seed);
    const Model block = bytes(random.among({1, 2, 4, 8, 12, 40}));
    const auto pick_vector = [&] {
      return spaced(random(1100, 1300), random.among({1, 2, 4, 8}), block, random);
    };
    const Model from = pick_vector();
    const Model to = pick_vector();
    on_each_instruction_set([&] { check_copy(from, to, random); });
  }
}

TEST(Packing, CopiesBetweenFacesOfOneArray) {
  const auto face = [](Count first, Count depth) {
    Model model{make_subarray({List{9, 8, 7}, List{5, 4, depth}, List{first, 3 - first, first},
                               ArrayConstants().order_c},
                              make_predefined(Predefined::kInt)),
                {}};
    for (Count row = 0; row < 20; ++row) {
      const Count index = ((first + row / 4) * 8 + 3 - first + row % 4) * 7 + first;
      model.runs.push_back({4 * index, 4 * depth});
    }
    return model;
  };
  Random random(1);
  check_copy(face(0, 2), face(3, 2), random);
  check_copy(face(2, 2), face(1, 2), random);
  check_copy(face(2, 2), face(1, 3), random);
}

// The gap between two copies is a page that may not be read or written.
TEST(Packing, AGapNeedNotBeMapped) {
  const Count page = getpagesize();
  for_random_models(150, [&](const Model& model, Random& random) {
    const Count extent = model.type->true_extent();
    const auto room = static_cast<Count>(round_up(extent, page));
    const Guarded memory(2 * room + page, random);
    mprotect(&memory.bytes[room], page, PROT_NONE);
    const TypePtr type = make_hvector(2, 1, extent + page, model.type);
    const Buffer buffer =
        type->buffer(displaced(&memory.bytes[room - extent], -type->true_lower_bound()), 1);
    const Guarded stream(buffer.size, random);
    buffer.unpack(0, stream.bytes);
    Bytes again(buffer.size);
    buffer.pack(0, again);
    EXPECT_TRUE(again == stream.now());
  });
}

// The threads race to work the loops out.
TEST(BlockTable, AListedPatternHasLoopsWhenAsked) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    on_each_instruction_set([&] {
      Random random(seed);
      const Model model = indexed(random(40, 90), random.among({1, 8, 24}), random(1, 4), random);
      const Layout layout(model.type->shape().pattern, 0);
      ASSERT_TRUE(layout.pattern()->listed());
      const auto check = [&] {
        Count offset = 0;
        for (const datatype::Run& run : model.runs) {
          EXPECT_EQ(locate(layout, offset), run.start);
          offset += run.size;
          EXPECT_EQ(locate(layout, offset - 1), run.end() - 1);
        }
      };
      const std::jthread other(check);
      check();
    });
  }
}

TEST(BlockTable, IsNotMadeForEvenRunsOfBlocksThatTouch) {
  List places;
  for (Count block = 0; block < 300; ++block) places.push_back(block / 3 * 10 + block % 3);
  const TypePtr type = make_indexed_block(1, places, make_predefined(Predefined::kInt));
  EXPECT_NE(type->shape().pattern->only_loop(), nullptr);
}

TEST(BlockTable, IsNotMadeForBlocksFarApart) {
  List places{0, 3, 11, 14, 30, 37, 50, 52, 70, 79, 90, 93, 110, 118, 130, 135, 150, 152};
  const TypePtr byte = make_predefined(Predefined::kByte);
  EXPECT_NE(make_hindexed_block(1, places, byte)->shape().pattern->table(), nullptr);
  places.back() = Count{1} << 32;
  EXPECT_EQ(make_hindexed_block(1, places, byte)->shape().pattern->table(), nullptr);
}

}  // namespace
}  // namespace railmpi::datatype
