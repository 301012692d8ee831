"""A run as three Actions jobs, and the other things that generated workflows ask the engine to do."""
