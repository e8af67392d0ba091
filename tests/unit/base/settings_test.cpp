#include "config/settings.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "base/non_copyable.hpp"

namespace railmpi {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

Settings with(std::string_view name, std::string_view value) {
  Settings settings;
  for (const Setting& setting : all_settings()) {
    if (setting.name == name) setting.apply(settings, value, setting.flag());
  }
  return settings;
}

class Variable : NonCopyable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

TEST(Settings, TransportsAreAListInAnyCase) {
  const Settings settings = with("transport", "TCP, shm");
  EXPECT_TRUE(settings.allow_shm);
  EXPECT_FALSE(settings.allow_rdma);
  EXPECT_TRUE(settings.allow_tcp);
}

TEST(Settings, ADirectTransportTakesThePlaceOfRails) {
  const Settings settings = with("transport", "shm,rdma,tcp,ucx");
  EXPECT_TRUE(settings.allows("shm") && settings.allows("ucx"));
  EXPECT_FALSE(settings.allows("rdma") || settings.allows("tcp"));
  EXPECT_FALSE(Settings().allows("ucx"));
}

TEST(Settings, TheLogTakesAListOfSubjects) {
  EXPECT_EQ(with("log", "memory,peers").log, 0b1001);
  EXPECT_EQ(with("log", "all").log & 0b111111, 0b111111);
  EXPECT_THAT([] { with("log", "rail"); }, ThrowsMessage<Error>(HasSubstr("did you mean rails?")));
}

TEST(Settings, SizesAndTimesTakeUnits) {
  EXPECT_EQ(with("unexpected-limit", "0").unexpected_limit, 0);
  EXPECT_EQ(with("unexpected-limit", "512k").unexpected_limit, 512 * kKiB);
  EXPECT_EQ(with("unexpected-limit", "1.5 GiB").unexpected_limit, 1536 * kMiB);
  EXPECT_EQ(with("timeout", "2.5").timeout, 2500ms);
  EXPECT_EQ(with("timeout", "10m").timeout, 10min);
  EXPECT_EQ(with("timeout", "0.0001").timeout, 1ms);
  EXPECT_EQ(with("timeout", "0").timeout, std::nullopt);
}

TEST(Settings, BadQuantitiesAreRefused) {
  for (const char* bad : {"", "-1", "nan", "inf", "1e3", "5x", "1,5", "99999999999999999999"}) {
    EXPECT_THROW(with("timeout", bad), Error) << bad;
    EXPECT_THROW(with("unexpected-limit", bad), Error) << bad;
    EXPECT_THROW(with("cpus-per-rank", bad), Error) << bad;
  }
}

TEST(Settings, EachBindingHasItsName) {
  EXPECT_EQ(with("bind-to", "none").bind_to, Binding::kNone);
  EXPECT_EQ(with("bind-to", "hwthread").bind_to, Binding::kHwthread);
  EXPECT_EQ(with("bind-to", "core").bind_to, Binding::kCore);
  EXPECT_EQ(with("bind-to", "numa").bind_to, Binding::kNuma);
  EXPECT_EQ(with("bind-to", "package").bind_to, Binding::kPackage);
  EXPECT_EQ(with("bind-to", "socket").bind_to, Binding::kPackage);
}

TEST(Settings, ABadValueNamesTheChoices) {
  EXPECT_THAT([] { with("transport", "shm,rmda"); },
              ThrowsMessage<Error>("bad value 'shm,rmda' for --transport: the choices are shm, "
                                   "rdma, tcp, ucx; did you mean rdma?"));
}

TEST(Settings, VariablesOverrideTheDefaultsUnlessEmpty) {
  const Variable off("RAILMPI_SINGLE_COPY", "Off");
  const Variable on("RAILMPI_REPORT", "1");
  const Variable empty("RAILMPI_TRANSPORT", "");
  const Settings settings = Settings::from_environment();
  EXPECT_FALSE(settings.single_copy);
  EXPECT_TRUE(settings.report);
  EXPECT_TRUE(settings.allow_rdma);
}

TEST(Settings, AMisspeltVariableIsAnError) {
  const Variable slip("RAILMPI_REQUIER", "rdma");
  EXPECT_THAT(check_variable_names,
              ThrowsMessage<Error>(HasSubstr("did you mean RAILMPI_REQUIRE?")));
}

TEST(Settings, AnotherUnknownVariableIsAWarning) {
  const Variable unknown("RAILMPI_COLOUR", "red");
  const Variable of_a_module_file("RAILMPI_ROOT", "/opt");
  EXPECT_THAT(check_variable_names(), testing::ElementsAre(HasSubstr("RAILMPI_COLOUR")));
}

TEST(Settings, TheDefaultsInTheTableAreTheRealOnes) {
  for (const Setting& setting : all_settings()) {
    if (setting.default_text.empty()) continue;
    EXPECT_TRUE(with(setting.name, setting.default_text) == Settings()) << setting.name;
  }
}

std::string documented_row(const Setting& setting) {
  std::string usage = setting.flag() + (setting.value_name.empty() ? "" : " ");
  for (const char c : setting.value_name) usage += c == '|' ? "\\|" : std::string(1, c);
  const std::string otherwise =
      setting.default_text.empty() ? "" : fmt::format("`{}`", setting.default_text);
  return fmt::format("| `{}` | `{}` | {} | {} |", usage, setting.variable(), otherwise,
                     setting.help);
}

TEST(Settings, TheManualListsExactlyTheTable) {
  std::vector<std::string> expected;
  for (const Setting& setting : all_settings()) expected.push_back(documented_row(setting));
  std::vector<std::string> found;
  std::ifstream page(RAILMPI_SETTINGS_PAGE);
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("| `--")) found.push_back(line);
  }
  EXPECT_THAT(found, testing::ElementsAreArray(expected));
}

}  // namespace
}  // namespace railmpi
