"""Catalogs and parameters, without I/O: parsing, diffing, restrictions and schemas."""
