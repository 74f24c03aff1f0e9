import trivet
