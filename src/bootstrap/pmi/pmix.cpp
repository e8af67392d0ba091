// PMIx, which `srun --mpi=pmix` and Open MPI's mpirun serve. Its wire format is private, so this
// goes through libpmix. It uses none of the header's macros: what they call varies by version.

#include "bootstrap/pmi/pmi.hpp"

#ifdef RAILMPI_PMIX_FOLDER

#include <pmix.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>

#include "base/handles.hpp"
#include "base/system/shared_library.hpp"
#include "base/system/thread.hpp"

namespace railmpi::bootstrap {
namespace {

struct LibPmix {
  SharedLibrary library{"libpmix.so.2", RAILMPI_PMIX_FOLDER,
                        "install it, add its folder to LD_LIBRARY_PATH, or use srun --mpi=pmi2"};
  RAILMPI_IMPORT(library, PMIx_Init, init);
  RAILMPI_IMPORT(library, PMIx_Finalize, finalize);
  RAILMPI_IMPORT(library, PMIx_Abort, abort);
  RAILMPI_IMPORT(library, PMIx_Put, put);
  RAILMPI_IMPORT(library, PMIx_Commit, commit);
  RAILMPI_IMPORT(library, PMIx_Get, get);
  RAILMPI_IMPORT(library, PMIx_Fence_nb, fence);
  RAILMPI_IMPORT(library, PMIx_Register_event_handler, register_handler);
  RAILMPI_IMPORT(library, PMIx_Error_string, error_string);
};

void free_value(pmix_value_t* value) {
  if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
  std::free(value);
}

using PmixValue = Owned<pmix_value_t, free_value>;

pmix_info_t directive(std::string_view key, bool flag) {
  pmix_info_t info{};
  key.copy(info.key, sizeof info.key - 1);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = flag;
  return info;
}

// What libpmix's thread tells us. That thread outlives a client that never finalized.
struct PmixNews {
  int rank = 0;
  int bell = -1;
  std::atomic<pmix_status_t> fence_status = PMIX_SUCCESS;
};
constinit PmixNews pmix_news;

void on_fence_done(pmix_status_t status, void* /*unused*/) {
  pmix_news.fence_status = status;
  eventfd_write(pmix_news.bell, 1);
}

class Pmix final : public Pmi {
 public:
  explicit Pmix(EventLoop& loop) {
    {
      const BlockedSignals for_its_thread;
      check(pmix_.init(&self_, nullptr, 0), "reach the launcher's PMIx server");
    }
    place_.rank = pmix_news.rank = static_cast<int>(self_.rank);
    const std::optional<int> size = number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (!size) fail("the launcher's PMIx server does not give the size of the job");
    place_.size = *size;
    place_.app_number = number(self_.rank, PMIX_APPNUM).value_or(0);
    place_.universe_size = std::max(number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE).value_or(0), *size);
    pmix_news.bell =
        Fd::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor").release();
    watch_.emplace(loop, pmix_news.bell, Readiness::kReadable, Urgency::kControl,
                   [this] { take_news(); });
    exit_when_orphaned();
    if (fences_time_out()) await_every_rank();
  }

  Place place() const override { return place_; }

  void put(std::string_view key, ByteView value) override {
    // libpmix drops an empty value, so each has a byte more.
    std::string padded = std::string(bytes_text(value)) + '.';
    pmix_value_t entry{};
    entry.type = PMIX_BYTE_OBJECT;
    entry.data.bo = {padded.data(), padded.size()};
    check(pmix_.put(PMIX_GLOBAL, own_key(key).c_str(), &entry), "put a value");
    has_put_ = true;
  }

  Bytes get(int rank, std::string_view key) override {
    const pmix_proc_t owner = process(rank);
    pmix_value_t* found = nullptr;
    check(pmix_.get(&owner, own_key(key).c_str(), nullptr, 0, &found),
          fmt::format("get the {} of rank {}", key, rank));
    const PmixValue value(found);
    if (value->type != PMIX_BYTE_OBJECT || value->data.bo.size == 0) {
      fail("the launcher's PMIx server garbled the {} of rank {}", key, rank);
    }
    const auto* bytes = reinterpret_cast<const std::byte*>(value->data.bo.bytes);
    return {bytes, bytes + value->data.bo.size - 1};
  }

  void enter_fence() override {
    commit();
    const pmix_status_t status = pmix_.fence(nullptr, 0, &collect_, 1, on_fence_done, nullptr);
    if (status == PMIX_OPERATION_SUCCEEDED) return;
    check(status, "enter a fence");
    in_fence_ = true;
  }
  bool in_fence() const override { return in_fence_; }
  void await_fence() override {
    while (in_fence_) {
      pollfd readable{pmix_news.bell, POLLIN, 0};
      poll(&readable, 1, -1);
      take_news();
    }
  }

  void finalize() override {
    watch_.reset();
    check(pmix_.finalize(nullptr, 0), "finalize");
  }

  void abort(int status) override { pmix_.abort(status, "", nullptr, 0); }

 private:
  static constexpr std::string_view kHere = "here";

  static std::string own_key(std::string_view key) { return fmt::format("railmpi.{}", key); }

  void check(pmix_status_t status, std::string_view action) const {
    if (status != PMIX_SUCCESS) fail("libpmix cannot {}: {}", action, pmix_.error_string(status));
  }

  pmix_proc_t process(pmix_rank_t rank) const {
    pmix_proc_t other = self_;
    other.rank = rank;
    return other;
  }

  std::optional<int> number(pmix_rank_t rank, const char* key) const {
    const pmix_proc_t owner = process(rank);
    const pmix_info_t only_if_known = directive(PMIX_OPTIONAL, true);
    pmix_value_t* found = nullptr;
    if (pmix_.get(&owner, key, &only_if_known, 1, &found) != PMIX_SUCCESS) return std::nullopt;
    const PmixValue value(found);
    if (value->type != PMIX_UINT32 && value->type != PMIX_INT) return std::nullopt;
    return static_cast<int>(value->data.uint32);
  }

  // Slurm fails a fence some minutes after one node has entered it, and it cannot be tried again.
  bool fences_time_out() const {
    return std::string_view(self_.nspace).starts_with("slurm.") &&
           number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE) != place_.size;
  }

  // With no fence: a get waits until its rank first commits. Each commits after those below it in
  // a tree, so rank 0's commit says that all are here.
  void await_every_rank() {
    for (int step = 1; (place_.rank & step) == 0 && step < place_.size - place_.rank; step *= 2) {
      await_commit_of(place_.rank + step);
    }
    put(kHere, {});
    commit();
    if (place_.rank != 0) await_commit_of(0);
  }

  // A get times out too, but can be repeated. A server that fails it at once cannot wait at all,
  // which leaves that to the fence.
  void await_commit_of(int rank) const {
    constexpr std::chrono::milliseconds kShortestTimeout(900);
    const pmix_proc_t owner = process(rank);
    for (;;) {
      const auto start = std::chrono::steady_clock::now();
      pmix_value_t* found = nullptr;
      const pmix_status_t status = pmix_.get(&owner, own_key(kHere).c_str(), nullptr, 0, &found);
      if (status == PMIX_SUCCESS) return free_value(found);
      if (std::chrono::steady_clock::now() - start < kShortestTimeout) return;
    }
  }

  void commit() {
    if (std::exchange(has_put_, false)) check(pmix_.commit(), "commit values");
  }

  void exit_when_orphaned() const {
#ifdef PMIX_ERR_LOST_CONNECTION
    static pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
#else
    static pmix_status_t lost = PMIX_ERR_LOST_CONNECTION_TO_SERVER;
#endif
    pmix_.register_handler(
        &lost, 1, nullptr, 0, [](auto...) -> void { exit_without_launcher(pmix_news.rank); },
        [](auto...) -> void {}, nullptr);
  }

  void take_news() {
    eventfd_t count = 0;
    if (eventfd_read(pmix_news.bell, &count) != 0) return;
    in_fence_ = false;
    check(pmix_news.fence_status, "complete a fence");
  }

  const LibPmix pmix_;
  // A server that had to fetch values on demand could answer from before the last fence.
  const pmix_info_t collect_ = directive(PMIX_COLLECT_DATA, true);
  pmix_proc_t self_{};
  Place place_;
  bool has_put_ = false;
  bool in_fence_ = false;
  std::optional<Watch> watch_;
};

}  // namespace

std::unique_ptr<Pmi> open_pmix(EventLoop& loop) { return std::make_unique<Pmix>(loop); }

}  // namespace railmpi::bootstrap

#else

std::unique_ptr<railmpi::bootstrap::Pmi> railmpi::bootstrap::open_pmix(EventLoop& /*loop*/) {
  fail(
      "the launcher offers PMIx, but RailMPI was built without pmix.h; use srun --mpi=pmi2 or "
      "RailMPI's mpiexec");
}

#endif
