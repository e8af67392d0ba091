#include "mpi/core/session.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {
namespace {

constexpr std::string_view kThreadLevelKey = "thread_level";
constexpr std::string_view kMemoryKindsKey = "mpi_memory_alloc_kinds";
constexpr std::string_view kWorld = "mpi://WORLD";
constexpr std::string_view kSelf = "mpi://SELF";
constexpr std::array kProcessSets{kWorld, kSelf};

std::optional<std::string_view> session_hint(const Info* hints, std::string_view key) {
  return hints != nullptr ? info_get(*hints, key) : std::nullopt;
}

std::optional<ThreadLevel> requested_level(const Info* hints) {
  const auto name = session_hint(hints, kThreadLevelKey);
  if (!name) return std::nullopt;
  using enum ThreadLevel;
  for (const ThreadLevel level : {kSingle, kFunneled, kSerialized, kMultiple}) {
    if (thread_level_name(level) == *name) return level;
  }
  fail(ErrorClass::kInfoValue, "{} is {}, which is not a level such as MPI_THREAD_MULTIPLE",
       kThreadLevelKey, in_quotes(*name));
}

// Any of the host's memory will do, however it was allocated.
bool is_supported_memory(std::string_view kind) {
  const std::vector<std::string_view> words = split(kind, ':');
  if (words.front() != "mpi") return kind == "system";
  return std::all_of(words.begin() + 1, words.end(), [](std::string_view restrictor) {
    return restrictor == "alloc_mem" || restrictor == "win_allocate" ||
           restrictor == "win_allocate_shared";
  });
}

// Those of the requested kinds that are supported, as they were written, and then the defaults.
std::string memory_kinds(const Info* hints) {
  constexpr std::string_view kDefaults = "mpi,system";
  const std::string candidates =
      fmt::format("{},{}", session_hint(hints, kMemoryKindsKey).value_or(""), kDefaults);
  std::vector<std::string> kinds;
  for (const std::string_view kind : split(candidates, ',')) {
    const bool repeated = std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
    if (!repeated && is_supported_memory(kind)) kinds.emplace_back(kind);
  }
  const std::string list = join(kinds, ",");
  return list.size() < Info::kLongestValue ? list : std::string(kDefaults);
}

// Programs differ over the case of these names.
engine::PeerList members_of(std::string_view name) {
  if (to_lower(name) == to_lower(kWorld)) return engine().job_peers();
  if (to_lower(name) == to_lower(kSelf)) return {runtime().peer, 1};
  fail(ErrorClass::kArg, "no process set is called {}; there are {} and {}", in_quotes(name),
       kWorld, kSelf);
}

}  // namespace

Ref<Session> session_init(const Info* hints, Errhandler& handler) {
  Ref<Session> session = make<Session>(handler);
  set_errhandler(*session, handler);
  // A session that asks for nothing leaves a program of one thread its sure report of a deadlock.
  const std::optional<ThreadLevel> lone_level = level_of_lone_caller();
  const ThreadLevel level =
      requested_level(hints).value_or(lone_level.value_or(ThreadLevel::kMultiple));
  session->hints_in_use->set(kThreadLevelKey, thread_level_name(level));
  session->hints_in_use->set(kMemoryKindsKey, memory_kinds(hints));
  // Even a funneled session does not stop another thread from having one of its own.
  add_user(bootstrap::Use::kSessions,
           level > lone_level.value_or(ThreadLevel::kSingle) || level == ThreadLevel::kMultiple);
  return session;
}

void session_finalize(Session& session) {
  session.delete_attributes();
  session.take_back();
  remove_user();
}

Ref<Info> session_get_info(const Session& session) { return info_dup(*session.hints_in_use); }

int session_get_num_psets(const Session& /*session*/, const Info* /*hints*/) {
  return kProcessSets.size();
}

std::string_view session_get_nth_pset(const Session& session, const Info* hints, int n) {
  const int count = session_get_num_psets(session, hints);
  if (n < 0 || n >= count)
    fail(ErrorClass::kArg, "n is {}, but there are {} process sets", n, count);
  return kProcessSets.at(n);
}

Ref<Info> session_get_pset_info(const Session& /*session*/, std::string_view name) {
  Ref<Info> info = make<Info>();
  info->set("mpi_size", std::to_string(members_of(name).size()));
  return info;
}

Ref<Group> group_from_session_pset(const Session& session, std::string_view name) {
  Ref<Group> group = make<Group>(members_of(name));
  group->session = session.handle();
  return group;
}

}  // namespace railmpi::mpi
