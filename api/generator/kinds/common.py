"""The kinds of parameter: their C types, and the code in src/abi that checks and converts them.

In a template, {value} is the C argument (or, in `write`, what the core returned), {name} is the
parameter's name as a string, {target} is an output's pointer, {comm} is the call's communicator,
{length} is an array's length and {others} are the parameters named in parentheses.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Kind:
    c_type: str
    # The C type in a large-count twin, if that differs.
    large_type: str = ""
    # The C type of an output, if it is not a pointer to c_type.
    out_type: str = ""
    # What follows the name of an array in C.
    brackets: str = "[]"
    # An input, and an array of inputs, as the core takes them.
    read: str = "{value}"
    read_array: str = "abi::numbers({value}, {length}, {name})"
    # An output's C value, or else the statement that stores it.
    write: str = "{value}"
    store: str = ""
    # What the core writes through when it fills a parameter itself.
    fill: str = "*abi::pointer({value}, {name})"
    fill_array: str = "abi::array({value}, {length}, {name})"
    null: str = ""
    # An output's pointer may be null, or is checked by `store`.
    nullable: bool = False
    # The class in src/mpi, if an argument of this kind has an error handler.
    owner: str = ""


def handle(c_type: str, core: str, null: str) -> Kind:
    return Kind(
        c_type,
        read=f"abi::object<mpi::{core}{{locking}}>({{value}}, {null}, {{name}})",
        write=f"abi::hand_out({{value}}, {null})",
        null=null,
    )


def constant(family: str) -> Kind:
    return Kind(
        "int",
        read=f"abi::meaning_of(abi::{family}, {{value}}, {{name}})",
        write=f"abi::value_of(abi::{family}, {{value}})",
    )


def checked(c_type: str, function: str, context: str = "") -> Kind:
    return Kind(c_type, read=f"abi::{function}({{name}}, {{value}}{context})")


def composite(c_type: str, function: str) -> Kind:
    return checked(c_type, function, "{others}")


def key(owner: str) -> Kind:
    return replace(
        handle("int", "Keyval", "MPI_KEYVAL_INVALID"),
        read=f"abi::keyval({{name}}, {{value}}, mpi::Keyval::Owner::{owner})",
    )


def error_callback(owner: str) -> Kind:
    return checked(
        f"MPI_{owner}_errhandler_function*", "error_callback", f", mpi::HandleKind::k{owner}"
    )


_NARROW = "abi::narrow({value})"
_COMM = replace(handle("MPI_Comm", "Comm", "MPI_COMM_NULL"), owner="Comm")
_DATATYPE = handle("MPI_Datatype", "Datatype", "MPI_DATATYPE_NULL")
_INFO = handle("MPI_Info", "Info", "MPI_INFO_NULL")
_POINTER = Kind("void*", out_type="void*", store="abi::store_pointer({target}, {value})")
_TEXT = replace(checked("const char*", "text"), out_type="char*")

_NUMBERS = {
    "int": Kind("int", write=_NARROW),
    "fint": Kind("MPI_Fint"),
    "double": Kind("double"),
    "aint": Kind("MPI_Aint"),
    "flag": Kind("int", read="{value} != 0", write="{value} ? 1 : 0"),
    # Whether the core's optional result is there. If not, the other outputs are left alone.
    "found": Kind("int"),
    # In C these are plain numbers. Fortran has LOGICAL for the one, and counts the other from 1.
    "logical": Kind("int", write=_NARROW),
    "index": Kind("int"),
    # These may not be negative.
    "count": replace(checked("int", "count"), large_type="MPI_Count", write=_NARROW),
    "large": checked("MPI_Count", "count"),
    "length": checked("int", "count"),
    "dimensions": checked("int", "dimensions"),
    # These may.
    "number": Kind("int", large_type="MPI_Count", write=_NARROW),
    "offset": Kind("int", large_type="MPI_Aint"),
    "distance": Kind("MPI_Aint", large_type="MPI_Count"),
    "range": Kind("int", brackets="[][3]", read_array="abi::array({value}, {length}, {name})"),
}

_ENVELOPES = {
    "dest": checked("int", "dest", ", {comm}"),
    "source": checked("int", "source", ", {comm}"),
    "root": checked("int", "root", ", {comm}"),
    "rank": Kind(
        "int", read_array="abi::ranks({value}, {length}, {name})", write="abi::rank_out({value})"
    ),
    "tag": checked("int", "tag"),
    "any_tag": checked("int", "any_tag"),
}

_CONSTANTS = {
    "combiner": constant("kCombiners"),
    "comparison": constant("kComparisons"),
    "thread_level": constant("kThreadLevels"),
    "type_class": constant("kTypeClasses"),
    "topology": Kind("int", write="abi::value_of(abi::kTopologies, {value})"),
}

_HANDLES = {
    "comm": _COMM,
    # Counts only at the leader, which the core finds out.
    "leader_comm": Kind("MPI_Comm", read=f"[&]() -> mpi::Comm& {{{{ return {_COMM.read}; }}}}"),
    "group": handle("MPI_Group", "Group", "MPI_GROUP_NULL"),
    "op": handle("MPI_Op", "Op", "MPI_OP_NULL"),
    "errhandler": handle("MPI_Errhandler", "Errhandler", "MPI_ERRHANDLER_NULL"),
    "info": _INFO,
    "hints": checked("MPI_Info", "hints"),
    "comm_key": key("kComm"),
    "type_key": key("kType"),
    "datatype": _DATATYPE,
    "committed": replace(
        checked("MPI_Datatype", "committed"), read_array="abi::array({value}, {length}, {name})"
    ),
    # A datatype's type map, without what is attached to its handle.
    "type": replace(
        _DATATYPE,
        read=f"{_DATATYPE.read}.type",
        read_array="abi::Types({value}, {length}, {name})",
        write="abi::hand_out(mpi::datatype_for(std::move({value})), MPI_DATATYPE_NULL)",
    ),
    "message": replace(
        handle("MPI_Message", "Message", "MPI_MESSAGE_NULL"),
        fill="abi::MessageSlot({value}, {name})",
    ),
    "request": Kind(
        "MPI_Request",
        read="abi::request({name}, {value})",
        write="abi::hand_out({value})",
        fill="abi::Requests<MPI_Request>({value}, 1, {name})",
        fill_array="abi::Requests<MPI_Request>({value}, {length}, {name})",
        null="MPI_REQUEST_NULL",
    ),
    # A request that is looked at, but stays active.
    "watched": Kind(
        "MPI_Request",
        read="abi::Requests<const MPI_Request>(&{value}, 1, {name})",
        read_array="abi::Requests<const MPI_Request>({value}, {length}, {name})",
    ),
}

_STATUSES = {
    "status": Kind(
        "const MPI_Status*",
        out_type="MPI_Status*",
        read="abi::status({name}, {value})",
        store="abi::Traits::set_private(*{target}, {value})",
        fill="abi::Statuses({value})",
        fill_array="abi::Statuses({value})",
    ),
    "status_words": replace(
        checked("const MPI_Status*", "real_status"),
        out_type="MPI_Status*",
        fill="abi::real_status({name}, {value})",
    ),
    "fortran_status": Kind(
        "const MPI_Fint*",
        out_type="MPI_Fint*",
        read="abi::pointer({value}, {name})",
        fill="abi::pointer({value}, {name})",
    ),
}

_BUFFERS = {
    # To send from, and to receive into.
    "data": composite("const void*", "data"),
    "room": composite("void*", "data"),
    # The same, with a block for each rank.
    "blocks": composite("const void*", "blocks"),
    "rooms": composite("void*", "blocks"),
    "operand": checked("const void*", "operand"),
    "result": checked("void*", "operand"),
    "const_bytes": composite("const void*", "bytes"),
    "bytes": composite("void*", "bytes"),
    "attached": replace(
        composite("void*", "attached"),
        out_type="void*",
        store="abi::store_attached({target}, {value})",
    ),
    "pointer": _POINTER,
    # In Fortran these two are integers.
    "attribute": _POINTER,
    "state": _POINTER,
    "location": Kind("const void*"),
}

_TEXTS = {
    "text": replace(_TEXT, store="abi::store_text({target}, {value}{others})"),
    "cut_text": replace(_TEXT, store="abi::store_text({target}, {value}{others} + std::size_t(1))"),
    "sized_text": replace(
        _TEXT, store="abi::store_sized_text({target}, {value}{others})", nullable=True
    ),
    "info_key": checked("const char*", "info_key"),
    "info_value": checked("const char*", "info_value"),
    "error_text": checked("const char*", "error_text"),
}

_CALLBACKS = {
    "user_function": replace(
        checked("MPI_User_function*", "user_function"), large_type="MPI_User_function_c*"
    ),
    "comm_handler": error_callback("Comm"),
    **{
        f"{owner}_{action}": Kind(
            f"MPI_{stem.format(action, action.title())}_function*",
            read=f"abi::{action}_callback({{value}}{{others}})",
        )
        for owner, stem in {"comm": "Comm_{0}_attr", "type": "Type_{0}_attr", "old": "{1}"}.items()
        for action in ("copy", "delete")
    },
}

# The core has no use for these.
_IGNORED = {
    "any_int": Kind("int", read=""),
    "any_pointer": Kind("void*", read=""),
    "argc": Kind("int*", read=""),
    "argv": Kind("char***", read=""),
    "level": Kind("const int", read=""),
    "ellipsis": Kind("...", read=""),
}

KINDS = (
    _NUMBERS
    | _ENVELOPES
    | _CONSTANTS
    | _HANDLES
    | _STATUSES
    | _BUFFERS
    | _TEXTS
    | _CALLBACKS
    | _IGNORED
)
