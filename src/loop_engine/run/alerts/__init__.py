"""How a message reaches the owner. What is worth a message is decided in `gate`."""
