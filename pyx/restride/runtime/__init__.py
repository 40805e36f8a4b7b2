"""Devices, their memory, and the routes between them."""
