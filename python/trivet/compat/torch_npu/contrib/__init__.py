"""Helpers for moving a program to the NPU."""
