// Plans each pair of hosts in cases/, which are constructed in the shape of well-known failures.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "fabric/planner.hpp"

namespace railmpi::fabric {
namespace {

using Json = nlohmann::json;

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(CASES_FOLDER))
    names.push_back(file.path().stem());
  std::ranges::sort(names);
  return names;
}

Json describe(const RdmaRail& rail) {
  constexpr std::array kTypes{"ib", "roce-v1", "roce-v2"};
  Json json{{"role", rail.standby ? "standby" : "active"}, {"mtu", rail.mtu}};
  for (const RdmaEnd& end : rail.ends) {
    json["ends"].push_back({{"device", end.device},
                            {"gid_index", end.gid_index},
                            {"gid_type", kTypes.at(static_cast<std::size_t>(end.gid_type))},
                            {"pkey_index", end.pkey_index}});
  }
  return json;
}

// What the pair would use first.
Json describe(const PairPlan& plan) {
  Json json{{"transport", plan.rails.empty() ? "tcp" : "rdma"}};
  for (const RdmaRail& rail : plan.rails) json["rails"].push_back(describe(rail));
  if (plan.rails.empty()) {
    json["rails"][0]["role"] = "active";
    for (const TcpEnd& end : plan.tcp.at(0).ends) {
      json["rails"][0]["ends"].push_back({{"address", end.address.to_string()}});
    }
  }
  return json;
}

bool contains(const Json& got, const Json& wanted) {
  if (wanted.is_array())
    return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(), contains);
  if (!wanted.is_object()) return got == wanted;
  for (const auto& [key, value] : wanted.items()) {
    if (!got.contains(key) || !contains(got[key], value)) return false;
  }
  return true;
}

class Case : public testing::TestWithParam<std::string> {};

TEST_P(Case, IsPlannedAsExpected) {
  const Json file = Json::parse(std::ifstream(CASES_FOLDER "/" + GetParam() + ".json"));
  const Json& expected = file["expect"];
  Settings settings;
  settings.require_rdma = !file["settings"].empty();
  ASSERT_TRUE(!settings.require_rdma || file["settings"].dump() == R"(["--require","rdma"])");

  const PairPlan plan = plan_pair(decode_inventory(text_bytes(file["hosts"][0].dump())),
                                  decode_inventory(text_bytes(file["hosts"][1].dump())), settings);

  std::vector<std::string> codes;
  bool has_error = false;
  for (const Finding& finding : plan.findings) {
    if (std::ranges::find(codes, finding.code) == codes.end()) codes.push_back(finding.code);
    has_error |= finding.severity == Severity::kError;
  }
  const auto wanted_codes = expected["findings"].get<std::vector<std::string>>();
  EXPECT_THAT(codes, testing::IsSupersetOf(wanted_codes));
  ASSERT_EQ(has_error, expected["status"] == 1);
  if (has_error) return;
  EXPECT_EQ(codes.size(), wanted_codes.size());
  const Json got = describe(plan);
  EXPECT_EQ(got["transport"].dump(), expected["transport"].dump());
  EXPECT_TRUE(contains(got["rails"], expected["rails"])) << got.dump();
}

INSTANTIATE_TEST_SUITE_P(Plans, Case, testing::ValuesIn(case_names()), [](const auto& each) {
  std::string name = each.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace railmpi::fabric
