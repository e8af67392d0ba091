"""The MPI layer keeps its state in an Instance, so that each simulated rank can have its own."""

import re

from support.process import run

# The compiler puts each variable in a section of its own, whose name says if it can be written.
VARIABLE = re.compile(r"\s\.t?(?:bss|data)(?!\.rel\.ro)\S*\s+[0-9a-f]+\s+(?:\.hidden )?(.+)")
# GCC 12 does not protect a constant whose template arguments are deduced.
CONSTANT = re.compile(r"::k[A-Z]\w*$")


def mutable_globals(binary):
    """Of RailMPI's namespaces, with the static variables of classes and functions."""
    lines = run(["objdump", "--syms", "--demangle", binary]).stdout.splitlines()
    names = {found[1] for line in lines if (found := VARIABLE.search(line))}
    return {name for name in names if name.startswith("railmpi::") and not CONSTANT.search(name)}


def test_the_mpi_layer_has_only_the_pointer_to_its_instance(build):
    found = mutable_globals(build / "src/mpi/librailmpi_mpi.a")
    # The headers of lower layers may bring in variables of their own.
    assert {name for name in found if "railmpi::mpi::" in name} == {"railmpi::mpi::instance"}


def test_every_kind_of_variable_is_found(tmp_path):
    source = tmp_path / "sample.cpp"
    source.write_text("""
        namespace railmpi {
        int zero, one = 1, *pointer = &zero;
        thread_local int own;
        inline int shared;
        struct Class { static inline int member; };
        int function() { static int local; return ++local + ++shared + ++Class::member; }
        extern const int number = 1;
        extern int* const fixed_pointer = &zero;
        }
    """)
    run(["c++", "-std=c++20", "-fPIC", "-fdata-sections", "-c", source, "-o", tmp_path / "a.o"])
    expected = "zero one pointer own shared Class::member function()::local".split()
    assert mutable_globals(tmp_path / "a.o") == {f"railmpi::{name}" for name in expected}
