"""What the control repo's files add up to. Nothing here writes."""
