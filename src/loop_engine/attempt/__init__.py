"""Doing a task in the sandbox. It changes nothing outside, and reaches neither a forge nor the control repo."""
