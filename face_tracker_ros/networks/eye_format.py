"""The eye network's input and output tensors. Training builds the network to this description."""

# Input "crops": (right, left) eye, 1, row, column. Each is centered between the eye's corners, and is seen along the
# ray from the camera with the line between the eyes horizontal. The left crop is mirrored.
CROP_WIDTH_PX, CROP_HEIGHT_PX = 40, 24
CROP_PIXEL_MM = 1.1
# A crop is the green channel, normalized to (value - mean) / sqrt(variance + this floor squared).
CONTRAST_FLOOR = 4.0
# Input "head": x and y of the head's forward axis in the crop frame (x right, y down, z along the ray).

# Indices of the output vector. Per-eye fields hold (right, left).
GAZE_ANGLES = 0  # yaw to the right and pitch down, in radians from the direction to the camera
GAZE_LOG_ERROR = 2  # log of the expected angular error, in radians
CLOSURE_LOGITS = 3
CLOSURE_LOG_ERRORS = 5  # log of the closure's expected absolute error
VISIBILITY_LOGITS = 7  # the eye is neither covered nor behind sunglasses
OPENINGS = 9  # the largest distance between the lids, in centimeters
OUTPUT_SIZE = 11
