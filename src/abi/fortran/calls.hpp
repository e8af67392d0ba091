// The calls that take more than converting each argument: those with callbacks or lists of strings.
// Each has Fortran's arguments, then the lengths of its strings, and returns the error code.
#pragma once

#include "abi/fortran/arguments.hpp"

namespace railmpi::abi::fortran {

int op_create(Procedure, const int* commute, int* op);
int op_create_c(Procedure, const int* commute, int* op);

int comm_create_errhandler(Procedure, int* errhandler);
int file_create_errhandler(Procedure, int* errhandler);
int session_create_errhandler(Procedure, int* errhandler);
int win_create_errhandler(Procedure, int* errhandler);
inline constexpr auto& errhandler_create = comm_create_errhandler;  // NOLINT: its old name

int comm_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state);
int type_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state);
int win_create_keyval(Procedure copy, Procedure remove, int* keyval, const MPI_Aint* state);
int keyval_create(Procedure copy, Procedure remove, int* keyval, const int* state);

int grequest_start(Procedure query, Procedure free, Procedure cancel, MPI_Aint* state,
                   int* request);

int register_datarep(const char* name, Procedure read, Procedure write, Procedure extent,
                     const MPI_Aint* state, Length);
int register_datarep_c(const char* name, Procedure read, Procedure write, Procedure extent,
                       const MPI_Aint* state, Length);

int comm_spawn(const char* command, const char* arguments, const int* processes, const int* info,
               const int* root, const int* comm, int* intercomm, int* error_codes,
               Length command_length, Length argument_length);
int comm_spawn_multiple(const int* count, const char* commands, const char* arguments,
                        const int* processes, int* infos, const int* root, const int* comm,
                        int* intercomm, int* error_codes, Length command_length,
                        Length argument_length);

}  // namespace railmpi::abi::fortran
