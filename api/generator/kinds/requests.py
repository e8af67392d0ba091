"""The kinds of parameter of point-to-point calls, and of partitioned and generalized requests."""

from .common import Kind, checked, composite

KINDS = {
    # A committed datatype, or the null one if the count is zero.
    "element": composite("MPI_Datatype", "element"),
    "optional_request": checked("MPI_Request", "optional_request"),
    "query_function": Kind("MPI_Grequest_query_function*"),
    "free_function": Kind("MPI_Grequest_free_function*"),
    "cancel_function": Kind("MPI_Grequest_cancel_function*"),
}
