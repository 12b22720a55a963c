"""Compares two results CSVs, as a regression test."""
