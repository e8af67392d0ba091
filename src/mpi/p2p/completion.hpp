// Waiting for requests and testing them. These functions work on the program's own arrays, through
// two views that the entry layer supplies:
//
//   Requests: size(); operator[], which is null for MPI_REQUEST_NULL; clear(index); and kWatched,
//             which leaves complete requests as they are
//   Statuses: set(index, status) and set_error(index, code)
#pragma once

#include <span>

#include "mpi/core/runtime.hpp"
#include "mpi/p2p/request.hpp"

namespace railmpi::mpi {

// The first request of a call that failed.
class Failures {
 public:
  explicit operator bool() const { return first_ != nullptr; }

  // Each returns the request's error code.
  int conclude(Request&, int index, bool watches);
  [[gnu::cold]] int note_error(const Request&, const Status&, int index);

  [[noreturn, gnu::cold]] void raise_alone() const;
  [[noreturn, gnu::cold]] void raise_in_status() const;

 private:
  int note(const Request&, Failure, int index);

  std::unique_ptr<Failure> first_;
  int index_ = 0;
};

[[noreturn, gnu::cold]] void raise_error_of(Comm&, const Status&);

namespace completion {

template <typename Requests>
[[gnu::always_inline]] inline Request* active(const Requests& requests, int index) {
  Request* request = requests[index];
  return request != nullptr && request->active ? request : nullptr;
}

template <typename Requests>
[[gnu::always_inline]] inline void retire(const Requests& requests, int index, Request& request) {
  if constexpr (!Requests::kWatched) {
    if (request.persistent) {
      request.active = false;
      return;
    }
    requests.clear(index);
    if (!request.shared()) instance->requests.give_back(request);
  }
}

// Ends a request that is done, sets its status and returns its error code.
template <typename Requests, typename Statuses>
[[gnu::always_inline]] inline int finish(const Requests& requests, int index, Request& request,
                                         const Statuses& statuses, int place, Failures& failures) {
  int code = request.activity ? failures.conclude(request, index, Requests::kWatched) : 0;
  const Status result = request.status();
  statuses.set(place, result);
  if (result.has_error()) [[unlikely]] {
    code = failures.note_error(request, result, index);
  }
  retire(requests, index, request);
  return code;
}

// In a call that has one status.
template <typename Requests, typename Statuses>
[[gnu::always_inline]] inline void finish_one(const Requests& requests, int index, Request& request,
                                              const Statuses& status) {
  Failures failures;
  finish(requests, index, request, status, 0, failures);
  if (failures) failures.raise_alone();
}

// In a call that has many, which goes on after an error.
template <typename Requests, typename Statuses>
[[gnu::always_inline]] inline void finish_among_many(const Requests& requests, int index,
                                                     Request& request, const Statuses& statuses,
                                                     int place, Failures& failures) {
  statuses.set_error(place, finish(requests, index, request, statuses, place, failures));
}

template <typename Statuses>
void set_empty(const Statuses& statuses, int place) {
  statuses.set(place, {});
  statuses.set_error(place, 0);
}

// Throws if any handle is wrong, before a request is touched.
template <typename Requests>
bool any_active(const Requests& requests) {
  bool any = false;
  for (int i = 0; i < requests.size(); ++i) any |= active(requests, i) != nullptr;
  return any;
}

[[gnu::always_inline]] inline void wait_for(engine::Engine& engine, const Request& request) {
  engine.wait_until([&] { return request.done(); },
                    [&request](engine::Wants& wants) { wants.push_back(request.want()); });
}

template <typename Requests>
auto wants_of(const Requests& requests) {
  return [&requests](engine::Wants& wants) {
    for (int i = 0; i < requests.size(); ++i) {
      if (const Request* request = active(requests, i)) wants.push_back(request->want());
    }
  };
}

// kUndefined if there is none.
template <typename Requests>
int first_done(const Requests& requests) {
  for (int i = 0; i < requests.size(); ++i) {
    const Request* request = active(requests, i);
    if (request != nullptr && request->done()) return i;
  }
  return kUndefined;
}

template <typename Requests>
bool all_done(const Requests& requests) {
  for (int i = 0; i < requests.size(); ++i) {
    const Request* request = active(requests, i);
    if (request != nullptr && !request->done()) return false;
  }
  return true;
}

template <typename Requests, typename Statuses>
void finish_some(const Requests& requests, int& count, std::span<int> indices,
                 const Statuses& statuses) {
  Failures failures;
  count = 0;
  for (int i = 0; i < requests.size(); ++i) {
    Request* request = active(requests, i);
    if (request == nullptr || !request->done()) continue;
    indices[count] = i;
    finish_among_many(requests, i, *request, statuses, count++, failures);
  }
  if (failures) failures.raise_in_status();
}

}  // namespace completion

template <typename Requests>
void startall(const Requests& requests) {
  for (int i = 0; i < requests.size(); ++i) {
    if (requests[i] == nullptr) fail(ErrorClass::kRequest, "request {} is MPI_REQUEST_NULL", i);
    require_startable(*requests[i]);
  }
  for (int i = 0; i < requests.size(); ++i) start(*requests[i]);
}

template <typename Requests, typename Statuses>
[[gnu::always_inline]] inline void wait(const Requests& one, const Statuses& status) {
  Request* request = completion::active(one, 0);
  if (request == nullptr) return completion::set_empty(status, 0);
  completion::wait_for(engine(), *request);
  completion::finish_one(one, 0, *request, status);
}

template <typename Requests, typename Statuses>
void test(const Requests& one, int& flag, const Statuses& status) {
  Request* request = completion::active(one, 0);
  flag = 1;
  if (request == nullptr) return completion::set_empty(status, 0);
  request->done() ? engine().release_bundles() : engine().poll();
  if (request->done()) {
    completion::finish_one(one, 0, *request, status);
  } else {
    flag = 0;
  }
}

template <typename Requests, typename Statuses>
void waitany(const Requests& requests, int& index, const Statuses& status) {
  index = kUndefined;
  if (!completion::any_active(requests)) return completion::set_empty(status, 0);
  engine().wait_until(
      [&] {
        index = completion::first_done(requests);
        return index != kUndefined;
      },
      completion::wants_of(requests));
  completion::finish_one(requests, index, *requests[index], status);
}

template <typename Requests, typename Statuses>
void testany(const Requests& requests, int& index, int& flag, const Statuses& status) {
  index = kUndefined;
  flag = 1;
  if (!completion::any_active(requests)) return completion::set_empty(status, 0);
  engine().poll();
  index = completion::first_done(requests);
  if (index != kUndefined) {
    completion::finish_one(requests, index, *requests[index], status);
  } else {
    flag = 0;
  }
}

template <typename Requests, typename Statuses>
void waitall(const Requests& requests, const Statuses& statuses) {
  completion::any_active(requests);
  Failures failures;
  for (int i = 0; i < requests.size(); ++i) {
    if (Request* request = completion::active(requests, i)) {
      completion::wait_for(engine(), *request);
      completion::finish_among_many(requests, i, *request, statuses, i, failures);
    } else {
      completion::set_empty(statuses, i);
    }
  }
  if (failures) failures.raise_in_status();
}

template <typename Requests, typename Statuses>
void testall(const Requests& requests, int& flag, const Statuses& statuses) {
  completion::any_active(requests);
  if (!completion::all_done(requests)) engine().poll();
  flag = completion::all_done(requests) ? 1 : 0;
  if (flag != 0) waitall(requests, statuses);
}

template <typename Requests, typename Statuses>
void waitsome(const Requests& requests, int& count, std::span<int> indices,
              const Statuses& statuses) {
  count = kUndefined;
  if (!completion::any_active(requests)) return;
  // So that a request that is always ready starves no other.
  engine().progress();
  engine().wait_until([&] { return completion::first_done(requests) != kUndefined; },
                      completion::wants_of(requests));
  completion::finish_some(requests, count, indices, statuses);
}

template <typename Requests, typename Statuses>
void testsome(const Requests& requests, int& count, std::span<int> indices,
              const Statuses& statuses) {
  count = kUndefined;
  if (!completion::any_active(requests)) return;
  engine().poll();
  completion::finish_some(requests, count, indices, statuses);
}

}  // namespace railmpi::mpi
