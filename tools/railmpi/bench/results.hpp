// What `railmpi bench` found, and its three views.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi::cli::bench {

struct Point {
  std::uint64_t bytes = 0;
  double microseconds = 0;
};

struct Test {
  std::string_view name;
  std::string_view unit;
  double (*figure)(const Point&);
};

inline double time_of(const Point& point) { return point.microseconds; }

inline constexpr std::array kTests{
    Test{"latency", "us", time_of},
    Test{"bandwidth", "MB/s",
         [](const Point& point) { return static_cast<double>(point.bytes) / point.microseconds; }},
    Test{"rate", "messages/s", [](const Point& point) { return 1e6 / point.microseconds; }},
    Test{"barrier", "us", time_of},
    Test{"bcast", "us", time_of},
    Test{"allreduce", "us", time_of},
    Test{"alltoall", "us", time_of},
};

struct Series {
  const Test* test = nullptr;
  std::vector<Point> points{};
};

struct Results {
  // From the output of the job: the program's lines, and then the report.
  static Results read(std::string_view output);

  // "4 ranks on 2 hosts, over rdma and shm"
  std::string summary() const;

  int ranks = 0;
  std::vector<std::string> hosts;
  // By transport.
  std::map<std::string, std::uint64_t> bytes;
  // The hosts of the first rank and of the last.
  std::array<std::string, 2> pair;
  std::vector<Series> series;
};

// With three significant digits, or all that come before the point.
std::string figure_text(double figure);

std::string as_table(const Results& results);
std::string as_json(const Results& results);
std::string as_svg(const Results& results);

}  // namespace railmpi::cli::bench
