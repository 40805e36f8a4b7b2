"""Workloads: a chain of operations is traced once, fused, and run many times."""
