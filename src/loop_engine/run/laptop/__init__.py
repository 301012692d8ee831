"""The scheduler for a machine of the owner's own."""
