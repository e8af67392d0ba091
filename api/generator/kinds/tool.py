"""The kinds of parameter of MPI_T."""

from .common import Kind


def _ticket(c_type: str) -> Kind:
    return Kind(
        c_type,
        read="abi::tool::ticket({value})",
        write=f"abi::tool::handle<{c_type}>({{value}})",
        null="nullptr",
    )


def _optional(c_type: str) -> Kind:
    """An output that the caller declines with a null pointer."""
    return Kind(c_type, store="abi::tool::offer({target}, {value})", nullable=True)


def _unused(c_type: str) -> Kind:
    return Kind(c_type, read="")


KINDS = {
    "cvar": _ticket("MPI_T_cvar_handle"),
    "pvar": _ticket("MPI_T_pvar_handle"),
    "pvar_session": _ticket("MPI_T_pvar_session"),
    "enumeration": Kind("MPI_T_enum", read="abi::tool::enumeration({value})"),
    "tool_name": Kind("const char*", read="std::string_view(abi::pointer({value}, {name}))"),
    "const_address": Kind("const void*", read="abi::pointer({value}, {name})"),
    "maybe_int": _optional("int"),
    "maybe_datatype": _optional("MPI_Datatype"),
    "maybe_enumeration": _optional("MPI_T_enum"),
    "maybe_text": Kind(
        "char", store="abi::tool::offer_text({target}, {value}{others})", nullable=True
    ),
    # No variable is bound to an object, and there are no events, so nothing looks at these.
    **{
        f"no_{name}": _unused(c_type)
        for name, c_type in {
            "pointer": "void*",
            "int": "int",
            "ints": "int*",
            "count": "MPI_Count*",
            "text": "char*",
            "info": "MPI_Info",
            "new_info": "MPI_Info*",
            "datatypes": "MPI_Datatype*",
            "displacements": "MPI_Aint*",
            "enumeration": "MPI_T_enum*",
            "order": "MPI_T_source_order*",
            "safety": "MPI_T_cb_safety",
            "instance": "MPI_T_event_instance",
            "registration": "MPI_T_event_registration",
            "new_registration": "MPI_T_event_registration*",
            "callback": "MPI_T_event_cb_function*",
            "free_callback": "MPI_T_event_free_cb_function*",
            "dropped_callback": "MPI_T_event_dropped_cb_function*",
        }.items()
    },
}
