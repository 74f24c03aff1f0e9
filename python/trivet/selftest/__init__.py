"""The op case list, and what runs it: `trivet doctor --selftest`, and the tests in tests/ops."""
