"""Images and figures that show the results."""
