"""The skill pack in a person's own coding agent: install, rollback and the doctor's check."""
