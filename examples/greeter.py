#!/usr/bin/env python3
"""Greets each visitor once, takes a nod or a shake for an answer, and says goodbye. It speaks on the topic `say`."""

from contextlib import suppress

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import String

REPLIES = {"nod": "Good, follow me.", "shake": "All right, enjoy your visit."}


class Greeter(Node):
    def __init__(self, **node_options):
        super().__init__("greeter", **node_options)
        self.greeted_ids = set()
        self.unanswered_ids = set()
        self.publisher = self.create_publisher(String, "say", 10)
        self.create_subscription(DiagnosticArray, "face_tracker/faces_info", self.on_faces, 1)
        self.create_subscription(DiagnosticArray, "face_tracker/events", self.on_events, 100)

    def on_faces(self, message):
        for status in message.status:
            face = {pair.key: pair.value for pair in status.values}
            is_person = float(face["liveness"]) >= 0.5  # a poster makes eye contact too
            if is_person and float(face["eye_contact"]) >= 0.5 and face["id"] not in self.greeted_ids:
                self.greeted_ids.add(face["id"])
                self.unanswered_ids.add(face["id"])
                self.say_text(face["id"], "Hello! Can I help you?")

    def on_events(self, message):
        for event in message.status:
            values = {pair.key: pair.value for pair in event.values}
            face_id = values["id"]
            if event.name == "id_changed":  # the same person had another id until now
                for ids in (self.greeted_ids, self.unanswered_ids):
                    if values["previous_id"] in ids:
                        ids.add(face_id)
            elif event.name in REPLIES and face_id in self.unanswered_ids:
                self.unanswered_ids.remove(face_id)
                self.say_text(face_id, REPLIES[event.name])
            elif event.name == "left" and face_id in self.greeted_ids and values["reason"] != "merged":
                self.unanswered_ids.discard(face_id)
                self.say_text(face_id, "Goodbye!")

    def say_text(self, face_id, text):
        self.get_logger().info(f"to visitor {face_id}: {text}")
        self.publisher.publish(String(data=text))


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Greeter())
