"""The kinds of parameter of sessions and the environment."""

from dataclasses import replace

from .common import Kind, error_callback, handle

KINDS = {
    "session": replace(handle("MPI_Session", "Session", "MPI_SESSION_NULL"), owner="Session"),
    "session_handler": error_callback("Session"),
    # A pointer that may not be null.
    "address": Kind("void*", read="abi::pointer({value}, {name})"),
    # MPI declares them mutable, so the table says that they are filled.
    "argument": Kind("char*"),
}
