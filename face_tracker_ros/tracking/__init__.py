"""Detection scheduling, track lifecycle and identity for several faces."""
