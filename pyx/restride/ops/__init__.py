"""The public operations. Each checks its arguments and lowers to Moves."""
