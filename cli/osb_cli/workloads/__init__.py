"""Bindings in the forms that applications read. Nothing here knows a terminal."""
