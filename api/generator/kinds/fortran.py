"""The kinds of parameter of the C calls that serve Fortran."""

from dataclasses import replace

from .common import KINDS as COMMON
from .common import Kind, error_callback

_HANDLERS = {
    f"fortran_{owner.lower()}": replace(error_callback(owner), c_type="MPIX_Fortran_handler*")
    for owner in ("Comm", "File", "Session", "Win")
}

KINDS: dict[str, Kind] = _HANDLERS | {
    "f08_status": replace(
        COMMON["fortran_status"], c_type="const MPI_F08_status*", out_type="MPI_F08_status*"
    ),
    "fortran_function": replace(
        COMMON["user_function"], c_type="MPIX_Fortran_function*", large_type=""
    ),
}
