"""Per-track signals. They read estimates and never change them."""
