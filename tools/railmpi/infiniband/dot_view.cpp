#include <fmt/format.h>

#include "base/text.hpp"
#include "railmpi/infiniband/views.hpp"

namespace railmpi::cli {
namespace {

// Within quotes, Graphviz gives a meaning to backslashes and to HTML's entities.
std::string dot_text(std::string_view untrusted) {
  std::string text;
  for (const char c : printable(untrusted)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
    if (c == '&') text += "amp;";
  }
  return text;
}

std::string dot_node(const fabric::Subnet& subnet, std::size_t index) {
  const fabric::Node& node = subnet.nodes[index];
  std::string label = dot_text(node.description);
  if (node.lid() != 0) label += fmt::format("\\nLID {}", node.lid());
  std::string looks;
  if (node.kind == fabric::NodeKind::kSwitch) looks = ", shape=box, fillcolor=lightsteelblue";
  if (node.kind == fabric::NodeKind::kRouter) looks = ", shape=hexagon";
  if (subnet.master() != nullptr && subnet.master()->place.node == index) {
    label += "\\nsubnet manager";
    looks += ", peripheries=2";
  }
  return fmt::format("  n{} [label=\"{}\", tooltip=\"{}\"{}];\n", index, label,
                     fabric::guid_text(node.guid), looks);
}

std::string dot_edge(const Survey& survey, std::size_t index) {
  const fabric::Link& link = survey.subnet.links[index];
  const std::string facts =
      fmt::format("ports {} and {}\\n{}, {}", link[0].port, link[1].port,
                  survey.subnet.rate(link).to_string(), to_string(survey.subnet.state(link)));
  std::string looks;
  const auto fault = survey.review.faulty_links.find(index);
  if (fault != survey.review.faulty_links.end() && fault->second != fabric::Severity::kNote) {
    looks = fmt::format(R"(, label="{0}", color={1}, fontcolor={1}, penwidth=4)", facts,
                        fault->second == fabric::Severity::kError ? "red" : "darkorange");
  }
  return fmt::format("  n{} -- n{} [tooltip=\"{}\"{}];\n", link[0].node, link[1].node, facts,
                     looks);
}

}  // namespace

std::string survey_as_dot(const Survey& survey) {
  std::string text =
      "graph fabric {\n"
      "  rankdir=LR; ranksep=2; nodesep=0.1; outputorder=edgesfirst;\n"
      "  node [fontname=sans, style=filled, fillcolor=white];\n"
      "  edge [fontname=sans, color=gray50];\n";
  const fabric::Subnet& subnet = survey.subnet;
  for (std::size_t i = 0; i < subnet.nodes.size(); ++i) text += dot_node(subnet, i);
  for (std::size_t i = 0; i < subnet.links.size(); ++i) text += dot_edge(survey, i);
  for (const auto& [node, port] : subnet.dead_ends) {
    text += fmt::format(
        "  silent{0}_{1} [label=\"no answer\", color=red, fontcolor=red];\n"
        "  n{0} -- silent{0}_{1} [label=\"port {1}\", color=red, fontcolor=red, penwidth=4];\n",
        node, port);
  }
  return text + "}\n";
}

}  // namespace railmpi::cli
