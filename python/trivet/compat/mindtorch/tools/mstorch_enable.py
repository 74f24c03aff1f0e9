"""Importing this makes `torch` mean MindTorch, which the import of `mindtorch` has done."""
