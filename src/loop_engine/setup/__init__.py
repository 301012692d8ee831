"""Making a control repo, checking its set-up, and moving it to a newer engine."""
