"""What the tests, the lab and the benchmarks share."""
