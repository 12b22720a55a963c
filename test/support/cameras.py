"""One camera for each distortion model."""

from face_tracker_ros import Camera

CAMERAS = [
    Camera.from_fov(640, 480, 60),
    Camera(640, 480, 500, 510, 322, 238, "plumb_bob", (-0.25, 0.08, 0.001, -0.002, 0.01)),
    Camera(640, 480, 500, 510, 322, 238, "rational_polynomial", (0.5, -0.1, 0.001, 0.002, 0.01, 0.7, -0.05, 0.02)),
    Camera(640, 480, 300, 300, 322, 238, "equidistant", (0.05, -0.01, 0.004, -0.001)),
]
