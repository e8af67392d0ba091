"""Writes the entry points that Fortran calls.

Each is one call of the C function, unless it is given an array section with gaps.
"""

import re

from ..constants import Family
from . import sections, sizeof, symbols
from .forms import TEXT, Binding, handles

_HEAD = """// Generated from the tables in api/.
#include "abi/fortran/calls.hpp"
#include "abi/fortran/module_procedures.hpp"
#include "abi/fortran/sections.hpp"

namespace f = railmpi::abi::fortran;

#pragma GCC visibility push(default)
extern "C" {
"""
_HIDDEN = '[[gnu::visibility("hidden")]]'
# Names that only another MPI's mpi_f08 has, and their usual ones.
_F08_SYNONYMS = {"MPI_CXX_COMPLEX": "MPI_CXX_FLOAT_COMPLEX"}
# Their predefined handles are symbols too. Open MPI's were C's in its first releases of 4.0.
_F08_HANDLES = {
    "mpich": ("__mpi_f08_compile_constants_MOD_{}", "mpi_f08_compile_constants_mp_{}_"),
    "openmpi": ("__mpi_f08_types_MOD_{}", "ompi_f08_{}"),
}


def entries_cpp(bindings: list[Binding], families: list[Family], abi: str) -> str:
    lines = [_HEAD]
    for binding in bindings:
        old, new = symbols.with_addresses(binding), symbols.f08_with_addresses(binding, abi)
        if any(argument.form.f08_convert for argument in binding.arguments):
            lines += _entry(binding, abi, old, False) + _entry(binding, abi, new, True)
        elif binding.buffers and binding.in_f08:
            lines += _entries_with_buffers(binding, abi, old + new)
        else:
            lines += _entry(binding, abi, old + new, False)
    numbers = {name: number for name, _, number in handles(families)}
    numbers |= {name: numbers[usual] for name, usual in _F08_SYNONYMS.items()}
    lines += [
        f"extern const int {symbol.format(name.lower())} = {number};"
        for name, number in numbers.items()
        for symbol in _F08_HANDLES.get(abi, ())
    ]
    return "\n".join([*lines, *sizeof.externals_cpp(), "}", ""])


def _parameters(binding: Binding) -> dict[str, str]:
    """Their C types, by name."""
    parameters = {argument.name: argument.form.c_type for argument in binding.arguments}
    if binding.has_ierror:
        parameters["ierror"] = "int*"
    return parameters | dict.fromkeys(_lengths(binding), "f::Length")


def _lengths(binding: Binding) -> list[str]:
    return [f"{a.name}_length" for a in binding.arguments if a.form.type == TEXT]


def _definition(
    result: str, names: list[str], parameters: dict[str, str], body: list[str]
) -> list[str]:
    if not names:
        return []
    own, *others = names
    return [
        f"{result} {own}({', '.join(f'{type_} {name}' for name, type_ in parameters.items())}) {{",
        *(f"  {line}" for line in body),
        "}",
        *(f'[[gnu::weak, gnu::alias("{own}")]] decltype({own}) {other};' for other in others),
        "",
    ]


def _call(binding: Binding, abi: str, f08: bool = False) -> str:
    function, arguments = binding.function, binding.arguments
    if all(a.form.convert for a in arguments):
        values = [
            (f08 and a.form.f08_convert or a.form.convert).format(x=a.name) for a in arguments
        ]
        if function.parameters and function.parameters[0].name == "argc":
            values = ["{}", "{}", *values]
        # Profilers for Open MPI wrap both languages. Those for MPICH expect Fortran to use C.
        call = f"{'P' * (abi == 'openmpi')}{function.name}({', '.join(values)})"
    else:
        values = [a.name for a in arguments] + _lengths(binding)
        call = f"f::{function.name.removeprefix('MPI_').lower()}({', '.join(values)})"
    return f"f::finish(ierror, {call})" if binding.has_ierror else call


def _entry(binding: Binding, abi: str, names: list[str], f08: bool) -> list[str]:
    returns = binding.function.returns
    result = returns.c_type if returns else "void"
    body = [f"{'return ' * bool(returns)}{_call(binding, abi, f08)};"]
    return _definition(result, names, _parameters(binding), body)


def _entries_with_buffers(binding: Binding, abi: str, with_addresses: list[str]) -> list[str]:
    stem = binding.function.name.lower()
    plain, general = f"plain_{stem}", f"sections_{stem}"
    # A profiler for Open MPI wraps the procedure with addresses itself.
    relays = not binding.keeps_buffers and abi != "openmpi"
    with_addresses = [name for name in with_addresses if not (relays and name == f"{stem}_f08_")]
    own = with_addresses[0]
    lines = _entry(binding, abi, with_addresses, False)
    lines.append(f'{_HIDDEN} [[gnu::alias("{own}"), gnu::noinline]] decltype({own}) {plain};')
    parameters = _parameters(binding) | dict.fromkeys(binding.buffers, "const f::Descriptor*")
    names = list(parameters)
    body = sections.body(binding, plain, names)
    lines += _definition(f"{_HIDDEN} [[gnu::noinline]] void", [general], parameters, body)
    call = re.sub(rf"(?<!:)\b({'|'.join(binding.buffers)})\b", r"\1->base", _call(binding, abi))
    is_plain = " && ".join(f"f::is_plain({name})" for name in binding.buffers)
    body = [f"if ({is_plain}) [[likely]] return {call};", f"{general}({', '.join(names)});"]
    lines += _definition("void", symbols.with_descriptors(binding, abi), parameters, body)
    return lines + (_relaying_entry(binding, abi) if relays else [])


def _relaying_entry(binding: Binding, abi: str) -> list[str]:
    """It takes addresses, and leads to a profiler that wraps only the form with descriptors."""
    stem = binding.function.name.lower()
    parameters = _parameters(binding)
    values = [f"f::Scalar({name})" if name in binding.buffers else name for name in parameters]
    relay = [f"{stem}_f08ts_({', '.join(values)});"]
    body = [
        f"if ({stem}_f08ts_ == p{stem}_f08ts_) [[likely]] return {_call(binding, abi)};",
        f"relay_{stem}({', '.join(parameters)});",
    ]
    return [
        *_definition(f"{_HIDDEN} [[gnu::noinline]] void", [f"relay_{stem}"], parameters, relay),
        *_definition("[[gnu::weak]] void", [f"{stem}_f08_"], parameters, body),
    ]
