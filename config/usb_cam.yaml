# For usb_cam.launch.py, which adds the device, the frame and the calibration.
/**:
  ros__parameters:
    image_width: 640
    image_height: 480
    framerate: 30.0  # usb_cam rejects an integer here
    pixel_format: yuyv  # published as yuv422_yuy2, with no conversion. Large sizes may need mjpeg2rgb to reach 30 Hz.
    brightness: -1  # keeps the camera's setting; the driver's default is 50
