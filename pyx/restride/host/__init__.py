"""The CPU engine: it runs Moves between buffers that the CPU can address."""
