# For v4l2_camera.launch.py, which adds the device, the frame and the calibration.
/**:
  ros__parameters:
    image_size: [640, 480]
    pixel_format: YUYV
    output_encoding: yuv422_yuy2  # the camera's native format, so that the driver converts nothing
