"""The kinds of parameter of files and data representations."""

from dataclasses import replace

from .common import Kind, checked, error_callback, handle

_FILE = replace(handle("MPI_File", "file::File", "MPI_FILE_NULL"), owner="file::File")

KINDS = {
    "file": _FILE,
    # MPI_FILE_NULL has an error handler too.
    "file_or_null": replace(_FILE, read="abi::file_or_null({name}, {value})"),
    "file_handler": error_callback("File"),
    "file_mode": Kind("int", read="abi::file_mode({value})"),
    "file_offset": Kind("MPI_Offset"),
    "file_displacement": Kind("MPI_Offset", read="abi::file_displacement({value})"),
    "file_whence": checked("int", "file_whence"),
    # The buffer of a split access, which its start has named already.
    "split_data": Kind("const void*", read=""),
    "split_room": Kind("void*", read=""),
    "conversion": Kind(
        "MPI_Datarep_conversion_function*",
        large_type="MPI_Datarep_conversion_function_c*",
        read="abi::conversion({value}{others})",
    ),
    "extent_function": checked("MPI_Datarep_extent_function*", "extent_function", "{others}"),
    "packed_size": replace(checked("MPI_Aint", "count"), large_type="MPI_Count"),
    # Of any length.
    "whole_text": Kind("const char*", read="abi::pointer({value}, {name})"),
}
