// Anyone can send to a multicast group. Only a datagram that was sealed for this burst changes its
// data, and only the fragment that it names. The input is a series of sized datagrams.
#include "collective/multicast/burst.hpp"
#include "fuzz/target.hpp"

namespace railmpi::fuzz {
namespace {

using collective::Burst;

constexpr std::size_t kFragmentSize = 16;
constexpr Burst::Header kOurBurst{.group = 0x1234, .message_size = 100, .burst = 5};
constexpr std::byte kSent{9};

Cipher our_cipher() { return {{}, "multicast", kOurBurst.group}; }

void take_datagrams(ByteView input) {
  Bytes data(kOurBurst.message_size);
  const Cipher cipher = our_cipher();
  Burst burst(cipher, kOurBurst, data, kFragmentSize);
  while (!input.empty()) {
    const ByteView datagram =
        input.subspan(1, std::min(static_cast<std::size_t>(input[0]), input.size() - 1));
    input = input.subspan(1 + datagram.size());
    Bytes expected = data;
    Burst::Set missing = burst.missing();
    if (burst.take(datagram) == Burst::Verdict::kTaken) {
      ByteReader reader(datagram);
      const auto header = reader.get<Burst::Header>();
      require(header.group == kOurBurst.group && header.burst == kOurBurst.burst);
      require((missing >> header.fragment & 1) == 1);
      missing ^= Burst::Set{1} << header.fragment;
      std::fill_n(&expected.at(header.fragment * kFragmentSize), datagram.size() - Burst::kOverhead,
                  kSent);
    }
    require(data == expected && burst.missing() == missing);
  }
  std::size_t lacking = 0;
  burst.for_each_run(burst.missing(), [&](ByteView run) {
    lacking += (run.size() + kFragmentSize - 1) / kFragmentSize;
  });
  require(std::cmp_equal(lacking, std::popcount(burst.missing())));
}

std::vector<Bytes> sound_datagrams() {
  Bytes data(kOurBurst.message_size, kSent);
  const Cipher cipher = our_cipher();
  const Burst burst(cipher, kOurBurst, data, kFragmentSize);
  ByteWriter all;
  for (const std::uint32_t fragment : {0, 3, 6}) {
    Bytes room;
    const ByteView part = burst.seal(fragment, room);
    all.put(static_cast<std::uint8_t>(sizeof kOurBurst + part.size()))
        .put(burst.header_of(fragment))
        .put_raw(part);
  }
  return {all.take()};
}

}  // namespace

const Target kMulticastDatagrams{"multicast-datagrams", take_datagrams, sound_datagrams};

}  // namespace railmpi::fuzz
