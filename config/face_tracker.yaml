# Every setting at its default. The node and `face-tracker track --config` both read this file.
/**:
  ros__parameters:
    # Horizontal field of view in degrees, used when there is no calibration.
    fov: 60.0  # from 5 to 170
    # The image is already rectified: use the calibration's P and no distortion.
    rectified: false
    # Clockwise rotation in degrees that makes people upright in the image.
    image_rotation: 0  # 0, 90, 180 or 270
    # Maximum number of faces tracked at once.
    max_faces: 1  # from 1 to 16
    # Smallest face to detect: outer eye corner distance as a fraction of the longer image side; 0 selects 22 pixels, or 1/32 if that is less.
    min_face_size: 0.0  # from 0 to 0.5
    # Head size relative to an adult's; about 0.9 for a child of six.
    head_scale: 1.0  # from 0.5 to 1.5
    # Seconds for which a person who left keeps their id; held in RAM only.
    identity_memory: 600.0  # from 0 to 86400
    # How the face to follow is selected.
    follow_policy: "nearest"  # nearest, central, facing, speaker or eye_contact
    # A live person at under half the followed face's distance is followed instead.
    follow_takeover: true
    # Follow the face with this id while it is known; 0 uses follow_policy.
    follow_id: 0  # from 0 to 2147483647
    # Seconds to wait for an occluded followed face before selecting another.
    follow_wait: 2.0  # from 0 to 60
    # Maximum distance in meters of a followed face; 0 sets no limit.
    max_distance: 0.0  # from 0 to 100
    # Show the followed face's texture, mean, edges and mask in the overlay.
    debug_textures: false
    # If false, the node waits for lifecycle transitions after it starts.
    autostart: true
    # If false, the node does not subscribe to images.
    enabled: true
    # Which image topic to subscribe to.
    image_transport: "raw"  # raw or compressed
    # Length of the image queue; at 1 only the newest image is kept.
    queue_size: 1  # from 1 to 10000
    # The optical frame of the outputs; empty keeps the image's.
    frame_id: ""
    # Estimate and remove a constant offset in a live camera's stamps.
    correct_stamps: false
    # Prefix of each face's id in /tf and ROS4HRI; give each camera its own.
    tf_prefix: "f"
    # Also publish REP-155's /humans/faces topics; needs hri_msgs.
    ros4hri: false
