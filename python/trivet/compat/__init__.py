"""What lets programs written for other frameworks run on Trivet under `trivet run`."""
