"""Writes what an entry point does with buffers that may be array sections with gaps.

Each buffer's role follows from its kind; src/abi/section_use.hpp explains the roles.
"""

from __future__ import annotations

from ..functions import Function, Parameter
from .forms import Binding

_PLACES = ("at_root", "at_member", "at_either", "if_sources", "if_destinations")
_BLOCKS = {
    "comm.partners": "Partners",
    "comm.size": "Members",
    "comm.indegree": "Sources",
    "comm.outdegree": "Destinations",
}
_OWNERS = {"comm": "comm", "win": "win", "fh": "file", "root": "root"}


def body(binding: Binding, target: str, names: list[str]) -> list[str]:
    """Calls `target`, which takes addresses, with the arguments `names`."""
    function = binding.function
    parameters = {parameter.name: parameter for parameter in function.parameters}
    if function.name == "MPI_Fetch_and_op":
        # A pair may lie across a gap, and only this form can be given another datatype.
        return [
            "int one = 1;",
            "sections_mpi_get_accumulate(origin_addr, &one, datatype, result_addr, &one, datatype,",
            "    target_rank, target_disp, &one, datatype, op, win, ierror);",
        ]
    owners = (f", .{field} = {name}" for name, field in _OWNERS.items() if name in parameters)
    lines = [f'f::Sections sections({{.name = "{function.name}"{"".join(owners)}}});']
    values = {"ierror": "sections.code()"}
    for name in binding.buffers:
        role = _role(function, parameters[name], parameters)
        if role is None:
            values[name] = f"{name}->base"
            continue
        fields = ", ".join(f".{field} = {value}" for field, value in role.items())
        typed = parameters[name].others[:2] if role["way"] == "f::Way::kTyped" else ()
        arguments = [name, f'{{.name = "{name}", {fields}}}', *typed]
        lines.append(f"void* {name}_address = sections.take({', '.join(arguments)});")
        values[name] = f"{name}_address"
    call = f"{target}({', '.join(values.get(name, name) for name in names)})"
    request = "request" if "request" in parameters else "nullptr"
    return [*lines, f"if (sections.ready()) {call};", f"sections.finish({request}, ierror);"]


def _role(
    function: Function, buffer: Parameter, parameters: dict[str, Parameter]
) -> dict[str, str] | None:
    """The fields of a BufferRole, in their order. None if only the address matters."""
    kind, others = buffer.kind_name, buffer.others
    copied = "CopiedIn" if buffer.kind.c_type.startswith("const") else "CopiedInAndOut"
    if "partitions" in parameters:
        way, size = "Partitioned", {"count": "*partitions * *count", "datatype": "datatype"}
    elif kind in ("pointer", "attached"):
        way, size = "Contiguous", {}
    elif kind in ("element", "element_room"):
        way, size = "OneRun", {"datatype": others[0]}
    elif kind in ("data", "room", "update"):
        way, size = "Typed", {"count": f"*{others[0]}", "datatype": others[1]}
    elif kind in ("bytes", "const_bytes"):
        way, size = copied, {"count": f"*{others[0]}"}
    elif kind in ("blocks", "rooms"):
        way, size = copied, _blocks(function, buffer, parameters)
    elif kind in ("operand", "result"):
        way, size = copied, _operand(buffer, parameters)
    else:
        return None
    return {"way": f"f::Way::k{way}", "where": _where(function, buffer), **size}


def _where(function: Function, buffer: Parameter) -> str:
    place = next((each for each in buffer.qualifiers if each in _PLACES), "everywhere")
    where = "f::Where::k" + place.title().replace("_", "")
    if buffer.kind_name == "update":
        return f"f::is_no_op(*op) ? f::Where::kNowhere : {where}"
    if buffer.kind_name == "result" and "exscan" in function.name.lower():
        return f"f::is_in_place(sendbuf) ? {where} : f::Where::kAfterFirst"
    return where


def _blocks(
    function: Function, buffer: Parameter, parameters: dict[str, Parameter]
) -> dict[str, str]:
    counts, *displacements, types = (parameters[name] for name in buffer.others)
    if displacements:
        return {
            "blocks": f"f::Blocks::k{_BLOCKS[counts.length]}",
            "counts": counts.name,
            "displacements": displacements[0].name,
            "datatypes" if types.length else "datatype": types.name,
        }
    blocks = "Partners"
    if "neighbor" in function.name.lower():
        blocks = "Destinations" if buffer.kind_name == "blocks" else "Sources"
    return {"blocks": f"f::Blocks::k{blocks}", "count": f"*{counts.name}", "datatype": types.name}


def _operand(buffer: Parameter, parameters: dict[str, Parameter]) -> dict[str, str]:
    if "count" in parameters:
        return {"count": "*count", "datatype": "datatype"}
    # The result is scattered.
    blocks = "f::Blocks::kMembers"
    if buffer.kind_name == "result":
        blocks = f"f::is_in_place(sendbuf) ? {blocks} : f::Blocks::kOwn"
    size = {"counts": "recvcounts"} if "recvcounts" in parameters else {"count": "*recvcount"}
    return {"blocks": blocks, **size, "datatype": "datatype"}
