"""Each source here is compiled once for each instruction set, as `<name>_<level>`."""
