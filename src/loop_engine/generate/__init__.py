"""The files that `loops generate` derives from schedule.json."""
