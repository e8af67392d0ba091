// Error codes and their texts. Codes are the ABI's own integers. The library's are all classes,
// because much code compares what a call returns with MPI_ERR_ constants directly.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace railmpi::mpi {

// An error whose code the program chose.
class CodedError : public Error {
 public:
  CodedError(int code, const std::string& message)
      : Error(ErrorClass::kOther, message), code(code) {}

  int code;
};

int code_of(ErrorClass);
// "MPI_ERR_RANK", or "error code 16385" for one of the program's.
std::string name_of_code(int code);
// From now on, the code's string ends with `detail`.
void remember_detail(int code, std::string detail);
// The value of the attribute MPI_LASTUSEDCODE.
int& last_used_code();

int error_class(int code);
std::string error_string(int code);
int add_error_class();
int add_error_code(int error_class);
void add_error_string(int code, std::string_view text);
void remove_error_class(int error_class);
void remove_error_code(int code);
void remove_error_string(int code);

}  // namespace railmpi::mpi
