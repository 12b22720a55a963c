"""Model fitting with an online appearance model (Wang et al.)."""
