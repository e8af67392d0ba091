"""Benchmarks, each side by side with a peer in one run; docs/testing.md describes them."""
