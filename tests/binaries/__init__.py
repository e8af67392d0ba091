"""Binaries built by others run on RailMPI unchanged."""
