"""Writes MPI_SIZEOF, for mpif.h and for the modules."""

from typing import NamedTuple

# As many as Fortran 95 allows.
_RANKS = range(8)


class _Type(NamedTuple):
    name: str
    declaration: str
    bytes: int
    # The kind of the argument SIZE. If the compiler lacks the type, or a flag turns it into
    # another, this is a kind that no program passes, so that the generic stays unambiguous.
    size_kind: str = "4"


def _optional(name: str, kind: int, actual: str, spare: int) -> _Type:
    """`actual` is the kind that the program gets when it asks for `kind`."""
    declared = f"max(8,{actual})" if kind == 16 else kind
    size_kind = f"4-{4 - spare}*min(1,abs({actual}-{kind}))"
    size = kind * (2 if name == "complex" else 1)
    return _Type(f"{name}{kind}", f"{name}({declared})", size, size_kind)


_REAL_KINDS = (4, "kind(0.0_4)", 2), (8, "kind(0.0_8)", 1), (16, "selected_real_kind(30)", 2)
_TYPES = [
    _Type("character", "character(*)", 1),
    _Type("logical", "logical(4)", 4),
    *(_Type(f"integer{kind}", f"integer({kind})", kind) for kind in (1, 2, 4, 8)),
    _optional("integer", 16, "selected_int_kind(38)", 2),
    *(_optional(name, *kind) for name in ("real", "complex") for kind in _REAL_KINDS),
]


def external_interface() -> list[str]:
    """In Fortran 95, so there is a procedure for each rank."""
    lines = []
    for type_ in _TYPES:
        for rank in _RANKS:
            shape = f"({'1,' * (rank - 1)}*)" if rank else ""
            lines += [
                f"  subroutine {_external(type_, rank)}(x, size, ierror)",
                f"  {type_.declaration} x{shape}",
                f"  integer({type_.size_kind}) size",
                "  integer(4) ierror",
                "  end subroutine",
            ]
    return ["interface MPI_SIZEOF", *lines, "end interface"]


def module_interface() -> list[str]:
    lines = []
    for type_ in _TYPES:
        lines += [
            f"  subroutine {_external(type_, 'any')}(x, size, ierror)",
            f"    {type_.declaration}, intent(in) :: x(..)",
            f"    integer({type_.size_kind}), intent(out) :: size",
            "    integer, intent(out), optional :: ierror",
            "  end subroutine",
        ]
    private = [f"private :: {_external(type_, 'any')}" for type_ in _TYPES]
    return ["interface MPI_Sizeof", *lines, "end interface", *private]


def externals_cpp() -> list[str]:
    lines = []
    for type_ in _TYPES:
        own, *others = (f"{_external(type_, rank)}_" for rank in ("any", *_RANKS))
        # Programs built with release 0.1 import it by this name.
        others.append(f"__railmpi_shared_MOD_sizeof_{type_.name}")
        lines.append(f"RAILMPI_SIZEOF({own}, {type_.bytes})")
        lines += [f'[[gnu::alias("{own}")]] decltype({own}) {other};' for other in others]
    return lines


def _external(type_: _Type, rank: object) -> str:
    return f"railmpi_sizeof_{type_.name}_{rank}"
