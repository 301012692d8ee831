"""A run: plan, work and publish, with a hand-off of files between them."""
