"""The parts of compare.py. Each module named serve_* is a contender's process."""
