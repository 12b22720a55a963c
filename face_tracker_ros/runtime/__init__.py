"""Process-wide configuration of the executables."""
