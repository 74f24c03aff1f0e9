"""Turns the op declarations in src/ops into C++ headers, registrations and type stubs."""
