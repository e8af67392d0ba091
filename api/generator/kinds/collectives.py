"""The kinds of parameter of collectives, topologies and the calls that make communicators."""

from .common import Kind, checked


def _array(function: str) -> Kind:
    """An array that reaches the core together with the others that it names."""
    code = f"abi::{function}({{name}}, {{value}}, {{length}}{{others}})"
    return Kind("int", read_array=code, fill_array=code)


KINDS = {
    # The request that a collective's core function returns, and the info of a persistent form.
    "collective_request": Kind("MPI_Request", write="abi::hand_out(*{value})"),
    "persistence": checked("MPI_Info", "persistence"),
    # These stay MPI_Aint in a large-count twin.
    "byte_offset": Kind("MPI_Aint"),
    "degree": checked("int", "degree"),
    "ints": Kind("int", read_array="abi::array({value}, {length}, {name})"),
    "graph": Kind("int", read_array="abi::graph({name}, {value}{others})"),
    "edge_list": Kind("int", read_array="abi::edge_list({name}, {value}{others})"),
    "adjacency": _array("adjacency"),
    "weights": Kind("const int*"),
    "weights_room": Kind("int*"),
    "string_tag": checked("const char*", "string_tag"),
    # Hints that the core may add to.
    "open_hints": checked("MPI_Info", "open_hints"),
    # Counts only at the leader, so it is null rather than refused if it is no group.
    "leader_group": Kind("MPI_Group", read="abi::if_any<mpi::Group>({value})"),
}
