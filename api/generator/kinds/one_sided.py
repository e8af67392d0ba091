"""The kinds of parameter of one-sided communication."""

from dataclasses import replace

from .common import Kind, checked, composite, error_callback, handle, key

KINDS = {
    "win": replace(handle("MPI_Win", "Window", "MPI_WIN_NULL"), owner="Window"),
    "win_or_null": replace(checked("MPI_Win", "window_or_null"), owner="Window"),
    "win_key": key("kWin"),
    # The same, or a predefined one.
    "any_win_key": Kind("int"),
    "win_handler": error_callback("Win"),
    "win_copy": Kind("MPI_Win_copy_attr_function*", read="abi::copy_callback({value}{others})"),
    "win_delete": Kind(
        "MPI_Win_delete_attr_function*", read="abi::delete_callback({value}{others})"
    ),
    "win_rank": checked("int", "window_rank"),
    "disp_unit": Kind("int", large_type="MPI_Aint", write="abi::narrow({value})"),
    "assertions": checked("int", "assertions"),
    "lock_type": checked("int", "lock_type"),
    # A target's rank, with the rest of where a call acts.
    "place": composite("int", "place"),
    # An origin's buffer, with the operation that combines it into the target.
    "update": composite("const void*", "update"),
    # Buffers of one element.
    "element": composite("const void*", "element"),
    "element_room": composite("void*", "element"),
}
