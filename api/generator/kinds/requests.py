"""The kinds of parameter of point-to-point calls, and of partitioned and generalized requests."""

from dataclasses import replace

from .common import KINDS as COMMON
from .common import Kind, checked, composite

KINDS = {
    # A committed datatype, or any other if the count is zero.
    "message_type": composite("MPI_Datatype", "message_type"),
    # One that is being filled, so its other fields may hold anything.
    "partial_status": replace(
        COMMON["status"], read="abi::Traits::get_private(*abi::real_status({name}, {value}))"
    ),
    "optional_request": checked("MPI_Request", "optional_request"),
    "query_function": Kind("MPI_Grequest_query_function*"),
    "free_function": Kind("MPI_Grequest_free_function*"),
    "cancel_function": Kind("MPI_Grequest_cancel_function*"),
}
