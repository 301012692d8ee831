"""Reading, checking out and checking a target's code. Shared by the attempt and the local forge's CI."""
