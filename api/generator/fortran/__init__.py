"""Writes the Fortran bindings: their entry points, mpif.h, and the modules mpi and mpi_f08."""

from .entries import entries_cpp
from .forms import bindings
from .modules import modules, mpif_h

__all__ = ["bindings", "entries_cpp", "modules", "mpif_h"]
