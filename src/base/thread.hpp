#pragma once

#include <functional>
#include <thread>

namespace railmpi {

// Starts a thread with every signal blocked, so that the program's handlers run only on threads of
// its own. `name` has at most 15 characters.
std::thread start_background_thread(const char* name, std::function<void()> body);

}  // namespace railmpi
