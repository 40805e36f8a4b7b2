"""Other libraries' arrays as Views, and results as their arrays."""
