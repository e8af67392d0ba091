"""The names by which programs call a binding, in each ABI."""

from .forms import Binding


def with_addresses(binding: Binding) -> list[str]:
    """Those of mpif.h and the module mpi."""
    suffixes = ["_"] * binding.in_mpif_h + ["_cptr_"] * binding.takes_c_pointer
    return [name.lower() + suffix for suffix in suffixes for name in binding.function.names()]


def f08_with_addresses(binding: Binding, abi: str) -> list[str]:
    """Open MPI's mpi_f08 passes buffers so too, as does ours with gfortran in some calls."""
    if not binding.in_f08 or _is_intels_exception(binding, abi):
        return []
    names = _f08_names(binding, abi, "f08")
    if abi == "mpich" and "refused" in binding.function.flags:
        # It never looks at a buffer, in whatever form that comes.
        names += _f08_names(binding, abi, "f08ts")
    return names


def with_descriptors(binding: Binding, abi: str) -> list[str]:
    name = binding.function.name
    names = _f08_names(binding, abi, "f08ts")
    if _is_intels_exception(binding, abi):
        names += _f08_names(binding, abi, "f08")
    if binding.keeps_buffers and binding.in_mpif_h:
        names += [f"p{name.lower()}_fts_", f"{name.lower()}_fts_"]
    return names


def _is_intels_exception(binding: Binding, abi: str) -> bool:
    """Intel MPI's has a descriptor under the name for an address."""
    return abi == "mpich" and binding.function.name == "MPI_Free_mem"


def _f08_names(binding: Binding, abi: str, suffix: str) -> list[str]:
    names = [name.lower() for name in binding.function.names()]
    if abi != "mpich":
        return [f"{name}_{suffix}_" for name in names]
    # MPICH's PMPI_Send is pmpir_send. Its release 4.0 marks large counts in another way, and takes
    # three extensions for standard calls.
    names.append(names[0].replace("_", "r_", 1))
    if binding.function.name.startswith("MPIX_Delete_error"):
        names += [name.replace("mpix", "mpi") for name in names]
    large = [name[:-2] for name in names if name.endswith("_c")]
    return [f"{name}_{suffix}_" for name in names] + [f"{name}_{suffix}_large_" for name in large]
