"""Selection of the followed face and of the published faces."""
