// What the doctor and a probe say to each other. Each order has one answer, of the same kind.
#pragma once

#include "railmpi/doctor/probe/host_facts.hpp"
#include "transport/rails.hpp"

namespace railmpi::cli::doctor {

inline constexpr std::uint32_t kProbeVersion = 2;

// Each comment gives the order's contents, then the answer's.
enum class Step : std::uint8_t {
  kSurvey,   // kProbeVersion, host name -> HostFacts
  kPrepare,  // Assignment -> address, and why there is none
  kMeasure,  // for the leader: the follower's address -> Measurement
  kFinish,   // -> how far the port's error counters rose
};

// One end's part in a trial of a path.
struct Assignment {
  // ends[0] is the probe's own.
  transport::Rail rail;
  Secret secret;
  bool leads = false;
  // Otherwise the trial ends once a packet of the rail's MTU has been there and back.
  bool with_bandwidth = true;

  Bytes pack() const;
  static Assignment unpack(ByteView packed);
};

struct Measurement {
  // Empty if the path worked.
  std::string failure;
  // Half of a small message's round trip.
  Duration latency{};
  // In Gb/s: from the leader, and to it. Zero where the memory could not be registered.
  std::array<double, 2> gbps{};
  // If so, any failure came in the reads.
  bool full_packet_passed = false;
  // What the transport would have told a job.
  std::vector<fabric::Finding> findings{};

  Bytes pack() const;
  static Measurement unpack(ByteView packed);
};

Bytes pack_counters(const Counters& counters);
Counters unpack_counters(ByteView packed);

}  // namespace railmpi::cli::doctor
