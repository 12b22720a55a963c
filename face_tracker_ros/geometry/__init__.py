"""Camera, mesh, rotations, crops and warps."""
