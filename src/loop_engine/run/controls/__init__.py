"""The owner's controls. Each is a recorded commit."""
