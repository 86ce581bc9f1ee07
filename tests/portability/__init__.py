"""Checks that only `make portability` has the means for."""
