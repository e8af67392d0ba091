// Text in columns, for a terminal.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace railmpi {

using TableRow = std::vector<std::string>;

// One indented line for each row. The last `numbers` columns of the longest row are set to the
// right. Cells are shown as they are, so untrusted text goes through printable() first.
std::string tabulate(std::span<const TableRow> rows, std::size_t numbers = 0);

}  // namespace railmpi
