"""The managed (lifecycle) node, whose transitions create, activate, deactivate and destroy a Pipeline."""

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.ros.log_handler import RosLogHandler, logger
from face_tracker_ros.ros.parameters import SettingsParameters
from face_tracker_ros.ros.pipeline import Pipeline
from face_tracker_ros.ros.rclpy_internals import reject_invalid_transitions
from face_tracker_ros.settings import NODE_NAME, Settings
from face_tracker_ros.tracker import FaceTracker


class FaceTrackerNode(LifecycleNode):
    """The constructor only declares the parameters, so that invalid ones are reported before any kernel compiles.

    `has_info_remapping` says that a rule remaps camera_info; rclpy does not reveal a rule that maps it to itself.
    """

    def __init__(self, has_info_remapping: bool = False, **node_options: Any) -> None:
        super().__init__(NODE_NAME, **node_options)
        reject_invalid_transitions(self)
        self.pipeline: Pipeline | None = None  # None while unconfigured
        self._tracker: FaceTracker | None = None  # outlives a cleanup, so that no face id is reused
        default_info_topic = self.resolve_topic_name("camera_info", only_expand=True)
        self._is_info_remapped = has_info_remapping or self.resolve_topic_name("camera_info") != default_info_topic
        self._log_handler = RosLogHandler(self.get_logger())
        self._log_handler.attach()
        self._settings_parameters = SettingsParameters(self, self._apply_settings)

    def start_automatically(self) -> None:
        """Configures and activates the node, unless `autostart` is false."""
        if not self._settings_parameters.get_settings().autostart:
            logger.info("autostart is false: waiting for the configure and activate transitions")
            return
        for trigger_transition in (self.trigger_configure, self.trigger_activate):
            if trigger_transition() != TransitionCallbackReturn.SUCCESS:
                raise OSError("the node failed to start: see the error above")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition(self._create_pipeline)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self.pipeline is not None
        return self._run_transition(self.pipeline.activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self.pipeline is not None
        return self._run_transition(self.pipeline.deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition(self._destroy_pipeline)

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._destroy_pipeline()
        self._log_handler.detach()
        super().destroy_node()

    def _run_transition(self, action: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            action()
        except Exception as error:  # rclpy would discard it without a message
            logger.error("The lifecycle transition failed: %r", error)
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _create_pipeline(self) -> None:
        settings = self._settings_parameters.get_settings()
        if self._tracker is None:
            self._tracker = FaceTracker(Camera.from_fov(640, 480, settings.fov), settings)  # each image sets the camera
        self._tracker.settings = settings
        self.pipeline = Pipeline(self, self._tracker, self._is_info_remapped)

    def _destroy_pipeline(self) -> None:
        pipeline = self.pipeline
        self.pipeline = None
        if pipeline:
            pipeline.destroy()

    def _apply_settings(self, settings: Settings) -> None:
        if self.pipeline:
            self.pipeline.apply_settings(settings)
