from dataclasses import replace

import numpy as np
import pytest

from face_tracker_ros import ACTION_UNITS, Camera
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.structures.palette import get_face_color
from face_tracker_ros.structures.results import Event, FrameResult, TrackerState
from face_tracker_ros.visualization.face_mesh import build_mesh_edges, find_front_edges
from face_tracker_ros.visualization.overlay import OverlayRenderer
from face_tracker_ros.visualization.panel import PANEL_HEIGHT_PX, TEXTURE_SIZE_PX
from test.support.posed_faces import CAMERA, create_posed_face, create_result

BACKGROUND = 120
TEXTURES = {name: np.full((48, 44), 201 + index, np.uint8) for index, name in enumerate(("texture", "mask"))}


def draw_faces(faces, camera=CAMERA, state="tracking", background=BACKGROUND, show_textures=False):
    faces = [replace(face, camera=camera) for face in faces]
    result = FrameResult(faces, TrackerState(state), camera, lambda: TEXTURES)
    read_only_image = np.broadcast_to(np.uint8(background), (camera.height, camera.width, 3))
    return OverlayRenderer().draw(read_only_image, result, 0.0, show_textures)


def crop_patch(image, pixel, radius):
    u, v = np.round(pixel).astype(int)
    return image[v - radius : v + radius + 1, u - radius : u + radius + 1]


def find_changed_pixels(first, second):
    """Returns rows of u, v."""
    return np.argwhere((first != second).any(2))[:, ::-1]


@pytest.mark.parametrize(("width", "height", "zoom"), [(176, 144, 4), (320, 240, 2), (641, 481, 1), (1920, 1080, 1)])
def test_mesh_is_aligned_with_the_face_at_any_image_size(width, height, zoom):
    camera = Camera.from_fov(width, height, 60)
    face = create_posed_face()
    overlay = draw_faces([face], camera)
    assert overlay.shape[1] == width * zoom
    for name in ("left_eye_outer", "right_mouth_corner", "chin"):
        pixel = (camera.project(face.point(name))[0] + 0.5) * zoom - 0.5
        assert (crop_patch(overlay, pixel, 1) != BACKGROUND).any()


def test_panel_is_below_the_image_wherever_the_face_is():
    overlays = [draw_faces([create_posed_face((0, y, 0.6))]) for y in (-0.2, 0.15)]
    for overlay in overlays:
        assert overlay.shape == (480 + PANEL_HEIGHT_PX, 640, 3)
        assert (overlay[:480, :150] == BACKGROUND).all()
    assert np.array_equal(overlays[0][480:], overlays[1][480:])


def test_each_action_unit_moves_the_mesh_and_fills_its_own_bar():
    neutral = draw_faces([create_posed_face()])
    bar_pixels = []
    for unit in ACTION_UNITS:
        changed = find_changed_pixels(neutral, draw_faces([create_posed_face(**{unit: 1.0})]))
        is_panel = changed[:, 1] >= 480
        assert (~is_panel).sum() > 50 and is_panel.sum() > 200
        bar_pixels += map(tuple, changed[is_panel])
    assert len(set(bar_pixels)) == len(bar_pixels)


def test_back_facing_triangles_are_culled():
    is_cheek = (build_mesh_edges().vertex_indices == load_mesh().get_vertex_index("left_cheekbone_side")).any(1)
    is_drawn = {yaw: find_front_edges(CAMERA.project(create_posed_face(yaw_deg=yaw).vertices)) for yaw in (-70, 0, 70)}
    assert is_drawn[0].mean() > 0.85
    assert is_drawn[-70][is_cheek].all() and not is_drawn[70][is_cheek].any()


def test_mesh_has_the_color_of_its_id_and_is_red_where_occluded():
    def find_dominant_channel(face):
        return crop_patch(draw_faces([face]), CAMERA.project(face.point("right_cheek"))[0], 8).sum((0, 1)).argmax()

    faces = [create_posed_face(face_id=2), create_posed_face(face_id=1), create_posed_face(visibility=0.0)]
    assert [find_dominant_channel(face) for face in faces] == [0, 1, 2]


@pytest.mark.parametrize("background", [0, 215, 255])
def test_mesh_has_contrast_on_dark_and_pale_skin(background):
    face = create_posed_face()
    patch = crop_patch(draw_faces([face], background=background), CAMERA.project(face.point("right_cheek"))[0], 8)
    assert abs(patch.mean(2) - background).max() > 40


def test_only_the_followed_face_has_a_filled_label():
    def count_colored_pixels(followed):
        return (draw_faces([create_posed_face(followed=followed)])[:480] == get_face_color(1)).all(2).sum()

    assert count_colored_pixels(True) > 500 > count_colored_pixels(False)


@pytest.mark.parametrize("signal", ["eye_contact", "speaking"])
def test_signal_adds_a_badge_below_the_chin(signal):
    face = create_posed_face()
    overlays = [draw_faces([replace(face, **{signal: value})]) for value in (0.0, 0.49, 0.5)]
    assert np.array_equal(overlays[0], overlays[1])
    assert find_changed_pixels(overlays[0], overlays[2])[:, 1].min() > CAMERA.project(face.vertices)[:, 1].max()


@pytest.mark.parametrize("sign", [-1, 1])
def test_gaze_rays_point_along_the_gaze(sign):
    face = create_posed_face()
    with_gaze = replace(face, gaze_direction=np.array([0.6 * sign, 0, -0.8]))
    offsets = find_changed_pixels(draw_faces([face]), draw_faces([with_gaze])) - CAMERA.project(face.gaze_target)
    assert sign * offsets[:, 0].mean() > 20 > abs(offsets[:, 1].mean())


def test_event_expires_first_on_the_face_and_then_in_the_panel():
    image = np.full((480, 640, 3), BACKGROUND, np.uint8)
    faces = [create_posed_face()]
    renderer = OverlayRenderer()
    baseline = renderer.draw(image, create_result(faces), 9.0)
    renderer.draw(image, create_result(faces, events=(Event("nod", 1, 10.0),)), 10.0)
    changes = [renderer.draw(image, create_result(faces), stamp) != baseline for stamp in (10.5, 12.0, 16.0)]
    assert [(changed[:480].any(), changed[480:].any()) for changed in changes] == [(1, 1), (0, 1), (0, 0)]


def test_each_state_is_shown():
    assert len({draw_faces([], state=state.value).tobytes() for state in TrackerState}) == len(TrackerState)


@pytest.mark.parametrize("show_textures", [False, True])
def test_textures_are_shown_only_on_request(show_textures):
    overlay = draw_faces([create_posed_face()], show_textures=show_textures)
    for texture in TEXTURES.values():
        assert ((overlay == texture[0, 0]).all(2).sum() >= TEXTURE_SIZE_PX**2) == show_textures


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (3000, 2), (33, 777), (479, 641), (853, 480), (1280, 720)])
def test_random_faces_can_be_drawn_on_any_image_size(size):
    rng = np.random.default_rng(0)
    faces = [
        replace(
            create_posed_face(position, rng.uniform(-90, 90), 10**index, followed=index == 0),
            gaze_direction=np.array([0, 0.6, -0.8]),
            speaking=1.0,
        )
        for index, position in enumerate(rng.uniform((-0.6, -0.6, -0.1), (0.6, 0.6, 1), (9, 3)))
    ]
    overlay = draw_faces(faces, Camera.from_fov(*size, 90), show_textures=True)
    zoom, remainder = divmod(overlay.shape[1], size[0])
    assert remainder == 0 and len(overlay) >= zoom * size[1]
