"""Data that the layers exchange."""
