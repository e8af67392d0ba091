"""Writes the entry points that Fortran calls. Each is one call of the C function."""

from ..constants import Family
from .forms import ADDRESS, HANDLES, TEXT, Binding

_HEAD = """// Generated from the tables in api/.
#include "abi/fortran/arguments.hpp"
#include "abi/fortran/calls.hpp"

namespace f = railmpi::abi::fortran;

#pragma GCC visibility push(default)
extern "C" {
"""
# Names that only Open MPI's mpi_f08 has, and their usual ones.
_F08_SYNONYMS = {"MPI_CXX_COMPLEX": "MPI_CXX_FLOAT_COMPLEX"}


def entries_cpp(bindings: list[Binding], families: list[Family], abi: str) -> str:
    # Profilers for Open MPI wrap both languages. Those for MPICH expect Fortran to pass through C.
    prefix = "P" if abi == "openmpi" else ""
    lines = [_HEAD]
    for binding in bindings:
        suffixes = ["_"] * binding.in_mpif_h + ["_cptr_"] * takes_c_pointer(binding)
        f08_suffixes = ["_f08_"] * binding.in_f08
        if any(argument.form.f08_convert for argument in binding.arguments):
            lines += _entry(binding, prefix, suffixes, False)
            lines += _entry(binding, prefix, f08_suffixes, True)
        else:
            lines += _entry(binding, prefix, suffixes + f08_suffixes, False)
    if abi == "openmpi":
        lines += _f08_handles(families)
    return "\n".join([*lines, "}", ""])


def _f08_handles(families: list[Family]) -> list[str]:
    """Open MPI's are symbols too: of its module, and in its first releases of 4.0 of C's."""
    numbers = {n: v for f in families if f.type in HANDLES for n, v in f.values.items()}
    numbers |= {name: numbers[usual] for name, usual in _F08_SYNONYMS.items()}
    return [
        f"extern const int {prefix}{name.lower()} = {number};"
        for name, number in numbers.items()
        for prefix in ("__mpi_f08_types_MOD_", "ompi_f08_")
    ]


def takes_c_pointer(binding: Binding) -> bool:
    """Then the module mpi has a second form of it."""
    types = [(argument.form.type, argument.form.f08_type) for argument in binding.arguments]
    return binding.in_mpif_h and (ADDRESS, "type(c_ptr)") in types


def _entry(binding: Binding, prefix: str, suffixes: list[str], f08: bool) -> list[str]:
    if not suffixes:
        return []
    function, arguments = binding.function, binding.arguments
    lengths = [f"{a.name}_length" for a in arguments if a.form.type == TEXT]
    parameters = [f"{a.form.c_type} {a.name}" for a in arguments]
    parameters += ["int* ierror"] * binding.has_ierror + [f"f::Length {name}" for name in lengths]
    if all(a.form.convert for a in arguments):
        values = [
            (f08 and a.form.f08_convert or a.form.convert).format(x=a.name) for a in arguments
        ]
        if function.parameters and function.parameters[0].name == "argc":
            values = ["{}", "{}", *values]
        call = f"{prefix}{function.name}({', '.join(values)})"
    else:
        values = [a.name for a in arguments] + lengths
        call = f"f::{function.name.removeprefix('MPI_').lower()}({', '.join(values)})"
    if binding.has_ierror:
        call = f"f::finish(ierror, {call})"
    result = function.returns.c_type if function.returns else "void"
    own, *others = (name.lower() + suffix for suffix in suffixes for name in function.names())
    return [
        f"{result} {own}({', '.join(parameters)}) {{",
        f"  {'return ' * bool(function.returns)}{call};",
        "}",
        *(f'[[gnu::weak, gnu::alias("{own}")]] decltype({own}) {other};' for other in others),
        "",
    ]
