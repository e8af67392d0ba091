// Whatever a cache file holds, a look-up ends by its deadline, and any path that it gives is
// usable. The input is a byte of switches, the header, and what stands in every bucket.
#include <algorithm>

#include "fabric/path_records/finder.hpp"
#include "fuzz/target.hpp"

namespace railmpi::fuzz {
namespace {

namespace paths = fabric::paths;
using Header = paths::Sealed<paths::CacheHeader>;
using Slot = paths::Sealed<paths::Entry>;

// With good digests the input gets past the first line of defence.
constexpr std::byte kMendDigests{1};
constexpr std::byte kAdministratorAnswers{2};
constexpr Instant kStart{std::chrono::hours(2)};

class JumpingLoop final : public EventLoop {
 public:
  Instant now() override { return now_; }
  bool dispatch(Duration) override {
    now_ = std::max(now_, earliest_deadline().value());
    return run_due_timers();
  }
  bool dispatch_control() override { return false; }
  void yield() override {}

 private:
  void start_watching(int, Readiness, Urgency) override {}
  void stop_watching(int, Urgency) override {}
  void earliest_deadline_changed(Instant) override {}

  Instant now_ = kStart;
};

struct TwoBlocks final : paths::Storage {
  bool try_lock() override { return true; }
  void unlock() override {}
  void read(std::size_t block, MutableBytes into) override {
    std::memcpy(into.data(), blocks[block != 0].data(), into.size());
  }
  void write(std::size_t block, ByteView bytes) override {
    std::memcpy(blocks[block != 0].data(), bytes.data(), bytes.size());
  }
  void clear() override { blocks = {}; }

  std::array<std::array<std::byte, paths::kBlockSize>, 2> blocks{};
};

struct PromptAdministrator final : paths::Administrator {
  PromptAdministrator(EventLoop& loop, bool will_answer, const OnReply& on_reply)
      : answers(will_answer), timer(loop, [this, on_reply] {
          on_reply(last, {paths::Outcome::kFound, sound_record()});
        }) {}

  void ask(const paths::Query& query) override {
    last = query;
    if (answers) timer.start(std::chrono::milliseconds(1));
  }

  bool answers;
  paths::Query last;
  Timer timer;
};

void look_up_in(const std::shared_ptr<TwoBlocks>& storage, bool administrator_answers) {
  const paths::Demand demand{.timeout = std::chrono::seconds(1)};
  JumpingLoop loop;
  const auto open = [&](EventLoop&, const paths::Source&, const auto& on_reply) {
    return std::make_unique<PromptAdministrator>(loop, administrator_answers, on_reply);
  };
  paths::Finder finder(loop, {"sim0", 1, kOwnGid, 3, 1, 0, {0xffff}}, storage, open, demand, 1);
  std::optional<paths::Answer> answer;
  finder.find({kKey}, [&](const paths::Answer& given) { answer = given; });
  while (!answer) loop.dispatch(kForever);
  require(loop.now() <= kStart + demand.deadline());
  if (answer->outcome == paths::Outcome::kFound) require_usable(answer->record);
}

void mend_digests(TwoBlocks& storage) {
  auto header = ByteReader(storage.blocks[0]).get<Header>();
  header.seal(paths::kCacheFormat);
  storage.write(0, bytes_of(header));
  auto slots =
      ByteReader(storage.blocks[1]).get<std::array<Slot, paths::kBlockSize / sizeof(Slot)>>();
  for (Slot& slot : slots) slot.seal(header.content.generation);
  storage.write(1, bytes_of(slots));
}

void read_cache_file(ByteView input) {
  if (input.size() <= 1 + sizeof(Header)) return;
  const auto storage = std::make_shared<TwoBlocks>();
  const ByteView bucket = input.subspan(1 + sizeof(Header));
  storage->write(0, input.subspan(1, sizeof(Header)));
  storage->write(1, bucket.first(std::min(bucket.size(), paths::kBlockSize)));
  if ((input[0] & kMendDigests) == kMendDigests) mend_digests(*storage);
  look_up_in(storage, (input[0] & kAdministratorAnswers) == kAdministratorAnswers);
}

std::vector<Bytes> cache_files() {
  std::vector<Bytes> files;
  for (const bool is_warm : {false, true}) {
    const auto storage = std::make_shared<TwoBlocks>();
    look_up_in(storage, is_warm);
    // Into the past, so that what the look-up left is believed.
    auto slot = ByteReader(storage->blocks[1]).get<Slot>();
    slot.content.time = kStart - std::chrono::minutes(1);
    for (const std::byte switches : {kMendDigests, kMendDigests | kAdministratorAnswers}) {
      const ByteView header = ByteView(storage->blocks[0]).first(sizeof(Header));
      files.push_back(ByteWriter().put(switches).put_raw(header).put(slot).take());
    }
  }
  return files;
}

}  // namespace

const Target kCacheFile{"cache-file", read_cache_file, cache_files};

}  // namespace railmpi::fuzz
