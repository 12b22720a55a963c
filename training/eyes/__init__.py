"""Training of the eye network. `python -m training.eyes` runs every step."""
