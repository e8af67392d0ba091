"""Writes mpif.h and the source of the modules, from the templates in api/fortran."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..constants import Family
from .entries import takes_c_pointer
from .forms import CHOICE, HANDLES, NUMBERS, Argument, Binding

_SIZEOF_TYPES = {
    "character": "character(*)",
    "logical": "logical",
    **{f"integer{kind}": f"integer({kind})" for kind in (1, 2, 4, 8, 16)},
    **{f"{name}{kind}": f"{name}({kind})" for name in ("real", "complex") for kind in (4, 8, 16)},
}
# Their callbacks differ, and those cannot tell two procedures apart.
_OWN_GENERICS = ("MPI_Op_create_c", "MPI_Register_datarep_c")


def mpif_h(templates: Path, families: list[Family]) -> str:
    """Its lines suit fixed and free form alike."""
    return _fill(templates, "mpif.h.in", _shared_parts(templates, families))


def modules(templates: Path, families: list[Family], bindings: list[Binding]) -> str:
    old = [binding for binding in bindings if binding.in_mpif_h]
    parts = _shared_parts(templates, families) | {
        "handle_types": [line for handle in HANDLES for line in _handle_type(handle)],
        "comparisons": [line for handle in HANDLES for line in _comparisons(handle)],
        "sizeof_names": [f"module procedure sizeof_{name}" for name in _SIZEOF_TYPES],
        "private_sizeof_names": [f"private :: sizeof_{name}" for name in _SIZEOF_TYPES],
        "sizeof": [line for item in _SIZEOF_TYPES.items() for line in _sizeof(*item)],
        "interfaces": [line for binding in old for line in _old_interface(binding)],
        "f08_handles": _handles(families, f08=True),
        "f08_interfaces": [line for b in bindings if b.in_f08 for line in _f08_interface(b)],
    }
    return _fill(templates, "modules.f90.in", parts)


def _fill(templates: Path, name: str, parts: dict[str, list[str]]) -> str:
    """A line that holds only @NAME@ becomes that part, at its indentation."""
    return re.sub(
        r"^( *)@(\w+)@$",
        lambda match: textwrap.indent("\n".join(parts[match[2]]), match[1]),
        (templates / name).read_text(encoding="utf-8"),
        flags=re.MULTILINE,
    )


def _shared_parts(templates: Path, families: list[Family]) -> dict[str, list[str]]:
    parts = {"numbers": _numbers(families), "handles": _handles(families, f08=False)}
    for name in "sentinels", "externals":
        parts[name] = (templates / f"{name}.in").read_text(encoding="utf-8").splitlines()
    return parts


def _numbers(families: list[Family]) -> list[str]:
    values = {
        name: int(value, 0)
        for family in families
        if not family.type and not family.enum
        for name, value in family.values.items()
        if not name.startswith("MPI_T_")
    }
    # C's limits count the terminating null, and its indices start at zero.
    values |= {name: value - 1 for name, value in values.items() if name.startswith("MPI_MAX_")}
    for field in "SOURCE", "TAG", "ERROR":
        values[f"MPI_{field}"] = values.pop(f"MPI_F_{field}") + 1
    values |= {"MPI_STATUS_SIZE": values.pop("MPI_F_STATUS_SIZE"), "MPI_INTEGER_KIND": 4}
    values |= {f"MPI_{name}_KIND": 8 for name in ("ADDRESS", "OFFSET", "COUNT")}
    lines = [f"integer, parameter :: {name} = {value}" for name, value in values.items()]
    for family in families:
        if family.type == "MPI_Offset":
            lines += [f"integer(8), parameter :: {n} = {v}" for n, v in family.values.items()]
    promises = "MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"
    return lines + [f"logical, parameter :: {name} = .false." for name in promises]


def _handles(families: list[Family], f08: bool) -> list[str]:
    return [
        f"type({family.type}), parameter :: {name} = {family.type}({int(value, 0)})"
        if f08
        else f"integer, parameter :: {name} = {int(value, 0)}"
        for family in families
        if family.type in HANDLES
        for name, value in family.values.items()
    ]


def _handle_type(handle: str) -> list[str]:
    lines = [f"type, bind(C) :: {handle}", "  integer :: MPI_VAL", "end type"]
    for operator, word in ("==", "same"), ("/=", "other"):
        lines += [f"interface operator({operator})", f"  module procedure {word}_{handle}"]
        lines += ["end interface", f"private :: {word}_{handle}"]
    return lines


def _comparisons(handle: str) -> list[str]:
    return [
        line
        for operator, word in (("==", "same"), ("/=", "other"))
        for line in (
            f"elemental logical function {word}_{handle}(a, b)",
            f"  type({handle}), intent(in) :: a, b",
            f"  {word}_{handle} = a%MPI_VAL {operator} b%MPI_VAL",
            "end function",
        )
    ]


def _sizeof(name: str, type_: str) -> list[str]:
    return [
        f"subroutine sizeof_{name}(x, size, ierror)",
        f"  {type_}, intent(in) :: x(..)",
        "  integer, intent(out) :: size",
        "  integer, intent(out), optional :: ierror",
        f"  size = {'1' if name == 'character' else 'storage_size(x) / 8'}",
        "  if (present(ierror)) ierror = MPI_SUCCESS",
        "end subroutine",
    ]


def _old_interface(binding: Binding) -> list[str]:
    """Not generic, so that an array's element or an array of any rank may stand for an array."""
    name = binding.function.name
    if not takes_c_pointer(binding):
        body = _procedure(name, binding, f08=False)
        return ["interface", *_indent(body), "end interface", f"procedure({name}) :: P{name}"]
    arguments = tuple(
        replace(a, form=replace(a.form, type="type(c_ptr)")) if a.name == "baseptr" else a
        for a in binding.arguments
    )
    lines = []
    for generic in name, f"P{name}":
        bodies = _procedure(generic, binding, f08=False)
        bodies += _procedure(f"{generic}_cptr", replace(binding, arguments=arguments), f08=False)
        lines += [f"interface {generic}", *_indent(bodies), "end interface"]
    return lines


def _f08_interface(binding: Binding) -> list[str]:
    name = binding.function.name
    generic = name if name in _OWN_GENERICS else name.removesuffix("_c")
    return [
        f"interface {generic}",
        *_indent(_procedure(f"{name}_f08", binding, f08=True)),
        "end interface",
        f"procedure({name}_f08) :: P{name}_f08",
        f"interface P{generic}",
        f"  procedure P{name}_f08",
        "end interface",
    ]


def _procedure(name: str, binding: Binding, f08: bool) -> list[str]:
    names = [argument.name for argument in binding.arguments] + ["ierror"] * binding.has_ierror
    # An array's shape may name a scalar, which must then come first.
    ordered = sorted(binding.arguments, key=lambda argument: bool(argument.form.shape))
    body = [line for argument in ordered for line in _declaration(argument, f08)]
    if binding.has_ierror:
        body.append(f"integer, intent(out){', optional' * f08} :: ierror")
    word = "subroutine"
    if binding.function.returns:
        word = "function"
        body.append(f"{NUMBERS[binding.function.returns.c_type]} :: {name}")
    if used := sorted(set(re.findall(r"\((MPI_\w+|c_ptr)", "\n".join(body)))):
        body.insert(0, f"import :: {', '.join(used)}")
    heading = " &\n    ".join(textwrap.wrap(f"{word} {name}({', '.join(names)})", 100))
    return [*heading.splitlines(), *_indent(body), f"end {word}"]


def _declaration(argument: Argument, f08: bool) -> list[str]:
    form = argument.form
    type_ = f08 and form.f08_type or form.type
    shape = form.f08_shape if f08 and form.f08_shape is not None else form.shape
    intent = f", intent({argument.intent})" if argument.intent else ""
    unchecked = [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {argument.name}"] * (type_ == CHOICE)
    return [*unchecked, f"{type_}{intent} :: {argument.name}{shape}"]


def _indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
