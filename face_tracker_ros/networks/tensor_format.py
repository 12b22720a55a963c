"""The input and output tensors of the networks. Training builds the networks to this description."""

# The landmark network takes a crop (geometry/crop.py) and returns one vector: these fields, then the vertex rows.
PRESENCE_INDEX = 0  # logit that a face fills the crop
AXES_OFFSET = 1  # the head's x and z axes in the crop's frame, three values each
ROTATION_ERROR_INDEX = 7  # log of the expected error of those axes, in radians
COEFFICIENTS_OFFSET = 8  # of the expression blendshapes
VERTEX_ROWS_OFFSET = 24
# Four rows with a value per vertex: crop pixels, crop pixels, log of the expected error in pixels, and a logit.
U_ROW, V_ROW, ERROR_ROW, OCCLUSION_ROW = range(4)
# The pitch that the network predicts for a level head. It is inherited from the model that labeled the training
# photographs, which predicts this much for studio portraits.
LEVEL_PITCH_RAD = 0.052

# The detector takes log((gray + DETECTOR_BLACK_LEVEL) / 128) at any size, and returns five maps.
DETECTOR_BLACK_LEVEL = 8
DETECTOR_STRIDE_PX = 8  # the side of one cell of the maps
# A logit, two offsets in cells, the log of CROP_WIDTH_M in cells, and radians.
SCORE_MAP, OFFSET_U_MAP, OFFSET_V_MAP, LOG_SIZE_MAP, ROLL_MAP = range(5)
DETECTOR_FACE_SIZES_PX = (14.0, 64.0)  # the range that CROP_WIDTH_M may span
