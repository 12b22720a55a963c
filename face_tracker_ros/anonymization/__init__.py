"""Masks every head in a stream of frames. It stands between the tracker and the sinks."""
