"""An active appearance model (AAM), fitted through a hierarchical occlusion mask.

Equation numbers in this package are those of the masked-AAM paper, which docs/masked-aam.md introduces.
"""
