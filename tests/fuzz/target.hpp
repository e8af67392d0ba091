// A fuzz target: a function of bytes that stops the program if a promise is broken, and sound
// inputs to start from.
#pragma once

#include "fabric/path_records/record.hpp"

namespace railmpi::fuzz {

struct Target {
  std::string_view name;
  void (*run)(ByteView input);
  std::vector<Bytes> (*seeds)();
};

extern const Target kAcmRequest;
extern const Target kCacheFile;
extern const Target kEngineFrames;
extern const Target kLaunchMessages;
extern const Target kMulticastDatagrams;
extern const Target kSaReply;
extern const Target kTcpRecords;

void require(bool holds);

// One path, for the targets that read path records.
inline constexpr Address kOwnGid{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
inline constexpr fabric::paths::Key kKey{
    .dgid = {{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}}, .pkey = 0xffff};
fabric::paths::Record sound_record();
// What a connection could be made from.
void require_usable(const fabric::paths::Record& record);

}  // namespace railmpi::fuzz
