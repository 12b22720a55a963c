"""The nodes that node_cpu.py compares ours with, written as rclpy's tutorials would. They import nothing of ours.

python benchmarks/node_peers.py {floor,raw_floor,face_mesh} ENCODING --ros-args ...
"""

import sys
from contextlib import suppress

import cv2
import numpy as np
import rclpy
from geometry_msgs.msg import Point, PoseStamped
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import CompressedImage, Image

NOSE_TIP_INDEX = 1


def decode_rgb_image(message):
    data = np.frombuffer(message.data, np.uint8)
    if isinstance(message, CompressedImage):
        return cv2.cvtColor(cv2.imdecode(data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    pixels = data.reshape(message.height, message.width, -1)
    return pixels if message.encoding == "rgb8" else cv2.cvtColor(pixels, cv2.COLOR_YUV2RGB_YUY2)


def create_face_mesh_callback(node):
    """The minimum that a node can do with Face Mesh: it publishes one landmark, and does not solve for a pose."""
    from mediapipe.python.solutions.face_mesh import FaceMesh

    face_mesh = FaceMesh(max_num_faces=1)
    publisher = node.create_publisher(PoseStamped, "face_tracker/head_pose", 10)

    def on_image(message):
        for face in face_mesh.process(decode_rgb_image(message)).multi_face_landmarks or ():
            nose = face.landmark[NOSE_TIP_INDEX]
            pose = PoseStamped(header=message.header)
            pose.pose.position = Point(x=nose.x, y=nose.y, z=nose.z)
            publisher.publish(pose)

    return on_image


def main():
    role, encoding = sys.argv[1:3]
    cv2.setNumThreads(1)
    rclpy.init()
    node = rclpy.create_node(role)
    if role == "face_mesh":
        callback = create_face_mesh_callback(node)
    else:
        callback = decode_rgb_image if role == "floor" else lambda _: None
    if encoding == "jpeg":
        node.create_subscription(CompressedImage, "image_raw/compressed", callback, 1, raw=role == "raw_floor")
    else:
        node.create_subscription(Image, "image_raw", callback, 1, raw=role == "raw_floor")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
