"""Readers of settings and calibration files."""
