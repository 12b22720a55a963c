"""State estimation for one face."""
