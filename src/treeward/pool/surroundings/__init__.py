"""What a command in a slot inherits from its caller, and how that is made the slot's own."""
