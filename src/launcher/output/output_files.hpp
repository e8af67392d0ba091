// The files that take the ranks' output. A thread writes them, so that a slow disk holds back the
// ranks and never the event loop.
#pragma once

#include <string>

#include "base/bytes.hpp"

namespace railmpi::launcher {

// What to send to that thread.
Bytes file_record(std::string_view path, ByteView bytes);

// Writes what the records on `socket` say until it ends. A file is emptied before its first record,
// and its folders are made. Returns why it could not go on, or nothing.
std::string write_file_records(int socket);

}  // namespace railmpi::launcher
