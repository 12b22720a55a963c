# For realsense2_camera.launch.py, which adds the camera's name and serial number.
/**:
  ros__parameters:
    rgb_camera.color_profile: "640x480x30"
    depth_module.depth_profile: "640x480x30"
    align_depth.enable: true  # publishes aligned_depth_to_color/image_raw
    enable_sync: true  # gives each color image and its depth image the same stamp
    # The driver's node enables every stream by default.
    enable_infra: false
    enable_infra1: false
    enable_infra2: false
    enable_gyro: false
    enable_accel: false
