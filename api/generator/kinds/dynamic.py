"""The kinds for spawning and connecting. Those that count only at the root are read there later."""

from .common import Kind, checked, composite

KINDS = {
    "program": composite("const char*", "program"),
    "programs": composite("char**", "programs"),
    "arguments": Kind("char**"),
    "argument_lists": Kind("char***"),
    "process_counts": Kind("const int*"),
    "program_hints": Kind("const MPI_Info*"),
    "error_codes": Kind("int*"),
    "venue": composite("const char*", "venue"),
    "port": checked("const char*", "port"),
    "service": checked("const char*", "service"),
    # A handle that the program holds already.
    "lent_comm": Kind("MPI_Comm", write="abi::handle_or_null({value})"),
}
