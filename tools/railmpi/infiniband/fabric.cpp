#include "railmpi/infiniband/fabric.hpp"

#include "base/log.hpp"
#include "fabric/subnet/scan.hpp"
#include "railmpi/findings.hpp"
#include "railmpi/infiniband/views.hpp"

namespace railmpi::cli {
namespace {

constexpr Option kDotOption{"--dot", "", "Print a graph for Graphviz."};
constexpr Option kFromPortOption{"--device", "NAME[:PORT]",
                                 "Look from this port, not from the first active one."};

Survey take_survey(std::span<const DeviceChoice> wanted) {
  Survey survey;
  try {
    const fabric::LocalPort port = fabric::infiniband_ports(wanted).front();
    survey.subnet = fabric::scan_subnet(port);
    survey.review = fabric::review_subnet(survey.subnet);
    survey.seen_from = port.name();
  } catch (const fabric::OutOfReach& reason) {
    survey.review.findings = {fabric::to_finding(reason.problem(), fabric::Severity::kError)};
  }
  return survey;
}

int run_fabric(const Invocation& given) {
  if (given.has(kJsonOption.flag) && given.has(kDotOption.flag)) {
    fail("--json and --dot cannot go together");
  }
  Settings settings = given.settings;
  if (const auto port = given.value(kFromPortOption.flag)) {
    find_setting("device")->apply(settings, *port, kFromPortOption.flag);
  }
  const Survey survey = take_survey(settings.path.devices);
  const std::vector<fabric::Finding>& findings = survey.review.findings;
  if (given.has(kJsonOption.flag)) {
    print(survey_as_json(survey));
  } else if (given.has(kDotOption.flag)) {
    print(survey_as_dot(survey));
    for (const fabric::Finding& finding : findings) log_line(to_line(finding));
  } else {
    print(survey_as_text(survey));
  }
  return status_of(findings);
}

}  // namespace

Command fabric_command() {
  return {.name = "fabric",
          .summary = "Show an InfiniBand subnet's manager, hosts, switches and faulty links.",
          .options = {kFromPortOption, kJsonOption, kDotOption},
          .run = run_fabric};
}

}  // namespace railmpi::cli
