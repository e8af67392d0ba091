#include "abi/chapters/dynamic.hpp"

#include <cstring>

namespace railmpi::abi {
namespace {

constexpr std::size_t kLongestServiceName = 4096;

std::string_view name_within(ErrorClass error_class, const char* name, const char* value,
                             std::size_t longest) {
  const std::string_view whole(value, strnlen(pointer(value, name), longest + 1));
  if (whole.size() > longest) fail(error_class, "{} is longer than {} characters", name, longest);
  return whole;
}

std::vector<std::string> command_words(const char* name, const char* command, char** arguments) {
  std::vector<std::string> words{pointer(command, name)};
  for (; arguments != nullptr && *arguments != nullptr; ++arguments) words.emplace_back(*arguments);
  return words;
}

}  // namespace

std::string_view port(const char* name, const char* value) {
  return name_within(ErrorClass::kPort, name, value, MPI_MAX_PORT_NAME - 1);
}

std::string_view service(const char* name, const char* value) {
  return name_within(ErrorClass::kArg, name, value, kLongestServiceName);
}

mpi::AtRoot<mpi::Venue> venue(const char* name, const char* port_name, MPI_Info info) {
  return [=] { return mpi::venue_of(port(name, port_name), hints("info", info)); };
}

mpi::AtRoot<mpi::Offspring> program(const char* name, const char* command, char** arguments,
                                    int processes, MPI_Info info) {
  return [=] {
    return mpi::Offspring{mpi::program_to_spawn(command_words(name, command, arguments), processes,
                                                hints("info", info))};
  };
}

mpi::AtRoot<mpi::Offspring> programs(const char* name, char** commands, int count,
                                     char*** arguments, const int* processes,
                                     const MPI_Info* infos) {
  return [=] {
    mpi::Offspring offspring;
    for (int i = 0; i < not_negative(ErrorClass::kArg, "count", count); ++i) {
      offspring.push_back(
          mpi::program_to_spawn(command_words(name, pointer(commands, name)[i],
                                              arguments != nullptr ? arguments[i] : nullptr),
                                pointer(processes, "array_of_maxprocs")[i],
                                hints("array_of_info", pointer(infos, "array_of_info")[i])));
    }
    return offspring;
  };
}

}  // namespace railmpi::abi
