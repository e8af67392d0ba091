"""A RoCE cluster without RDMA hardware; docs/testing.md is its manual."""
