"""`trivet doctor`: the facts about an environment that decide how a program runs in it."""
