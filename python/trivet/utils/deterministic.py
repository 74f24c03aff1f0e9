"""A switch that programs turn off to save time. Trivet never fills new memory."""

fill_uninitialized_memory = False
