"""The inner loops, and the table through which the engine reaches the chosen set."""
