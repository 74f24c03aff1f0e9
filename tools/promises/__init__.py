"""The record of the public API, and the check that no release takes anything from it."""
