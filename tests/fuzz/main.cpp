// fuzz --target=NAME [--seed-into=FOLDER] [libFuzzer's options and folders]
#include <cstdio>
#include <cstdlib>

#include "base/handles.hpp"
#include "fuzz/target.hpp"

namespace railmpi::fuzz {
namespace {

const Target* chosen = nullptr;

void write_seeds(std::string_view folder) {
  int number = 0;
  for (const Bytes& seed : chosen->seeds()) {
    const std::string path = fmt::format("{}/seed{}", folder, ++number);
    const Owned<std::FILE, std::fclose> file(std::fopen(path.c_str(), "wb"));
    require(file && std::fwrite(seed.data(), 1, seed.size(), file.get()) == seed.size());
  }
}

void choose(std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    for (const Target* target : {&kAcmRequest, &kCacheFile, &kEngineFrames, &kLaunchMessages,
                                 &kMulticastDatagrams, &kSaReply, &kTcpRecords}) {
      if (argument.starts_with("--target=") && value == target->name) chosen = target;
    }
    if (argument.starts_with("--seed-into=") && chosen != nullptr) write_seeds(value);
  }
  require(chosen != nullptr);
}

}  // namespace

void require(bool holds) {
  if (!holds) std::abort();
}

fabric::paths::Record sound_record() {
  fabric::paths::Record record;
  record.wire.sgid = fabric::paths::to_gid(kOwnGid);
  record.wire.dgid = fabric::paths::to_gid(kKey.dgid);
  record.wire.dlid = htobe16(7);
  record.wire.pkey = htobe16(kKey.pkey);
  record.wire.mtu = IBV_MTU_2048;
  return record;
}

void require_usable(const fabric::paths::Record& record) {
  require(record.dgid().low() == kKey.dgid.low() && record.sgid().low() == kOwnGid.low());
  require(record.dlid() >= 1 && record.dlid() < 0xc000);
  require(record.mtu() >= 256 && record.mtu() <= 4096);
}

}  // namespace railmpi::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  railmpi::fuzz::choose(std::span(*arguments, *count));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  railmpi::fuzz::chosen->run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
