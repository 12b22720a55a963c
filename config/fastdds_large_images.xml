<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment, 512 kB, is smaller than one color VGA image, so images are lost.
  The publisher's segment is the one that counts. The launch files apply this profile; for a driver that you start:

    export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix face_tracker_ros)/share/face_tracker_ros/config/fastdds_large_images.xml

  From Kilted on, the variable is FASTDDS_DEFAULT_PROFILES_FILE.
  UDP is left to the built-in transports: an entry for it here would override ROS's localhost-only mode.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
