import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from face_tracker_ros.sources import open_source


def read_frames(path):
    return list(open_source(str(path)).frames)


def test_directory_is_sorted_naturally_and_an_unreadable_image_keeps_its_index(tmp_path, caplog):
    names = ["a_2_9.png", "A_2_10.PNG", "a_3.jpg", "a_04.bmp", "a_10.png"]
    for index, name in enumerate(names):
        cv2.imwrite(str(tmp_path / name), np.full((8, 8 + index), 9, np.uint8))
    for name in ("a_3.jpg", "._a_1.png", "notes.txt"):
        (tmp_path / name).write_bytes(b"")
    frames = list(open_source(str(tmp_path)).frames)
    assert [(frame.index, frame.image.shape[1] - 8) for frame in frames] == [(0, 0), (1, 1), (3, 3), (4, 4)]
    assert [frame.stamp for frame in frames] == pytest.approx([0, 1 / 30, 3 / 30, 4 / 30])
    assert caplog.text.count("skipped") == 1 and "a_3.jpg" in caplog.text


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_16_bit_images_keep_their_contrast(tmp_path, images, bits):
    expected = [images[0], images[0] // 8]  # a dark one must not change the scale
    for index, image in enumerate(expected):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16))
    assert np.array_equal([frame.image for frame in read_frames(tmp_path)], expected)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_truncated_image_is_rejected_without_decoder_output(tmp_path, images, capfd, name):
    cv2.imwrite(str(path := tmp_path / name), images[0])
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(ValueError, match=f"{name}: .*[Tt]runcated"):
        read_frames(path)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tiff", "a.webp", "a.ppm"])
def test_oversize_image_is_rejected_before_decoding(tmp_path, monkeypatch, name):
    cv2.imwrite(str(tmp_path / name), np.zeros((2, 8193, 3), np.uint8))
    monkeypatch.delattr(cv2, "imdecode")
    monkeypatch.delattr(Image.Image, "convert")
    with pytest.raises(ValueError, match=f"{name}: an image of 8193x2 is outside the limits"):
        read_frames(tmp_path / name)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"byteorder": ">"}, {"compression": "zlib"}], ids=str)
def test_every_tiff_page_is_a_frame(tmp_path, images, options):
    if "bigtiff" in options:
        pytest.importorskip("PIL", minversion="9.1")
    compression = options.pop("compression", None)
    with tifffile.TiffWriter(tmp_path / "stack.tif", **options) as writer:
        for image in images[:3]:
            writer.write(image[..., ::-1] * np.uint16(257), photometric="rgb", compression=compression)
            writer.write(image[::4, ::4], photometric="rgb", subfiletype=1)  # a thumbnail
    for path in (tmp_path / "stack.tif", tmp_path):
        source = open_source(str(path))
        assert source.frame_count == 3
        assert np.array_equal([frame.image for frame in source.frames], images[:3])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff", "a.webp"])
@pytest.mark.parametrize(("orientation", "corner"), [(2, (8, -8)), (4, (-8, 8)), (6, (8, -8)), (7, (-8, -8))])
def test_exif_orientation_rotates_and_mirrors_the_image(tmp_path, images, name, orientation, corner):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(images[0]).save(tmp_path / name, exif=exif.tobytes())
    (frame,) = read_frames(tmp_path / name)
    assert frame.image.shape[:2] == ((64, 48) if orientation > 4 else (48, 64))
    assert frame.image[corner].min() > 200


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff", "a.bmp"])
def test_non_square_pixels_are_resampled(tmp_path, images, name):
    Image.fromarray(images[0]).save(tmp_path / name, dpi=(100, 150))
    assert read_frames(tmp_path / name)[0].image.shape == (48, 96, 3)


def test_no_file_in_a_directory_is_skipped_silently(tmp_path, images, caplog):
    caplog.set_level("INFO")
    for name, image_format in {"1.jfif": "JPEG", "2": "PNG", "3.gif": "GIF", "4.dat": "BMP", ".5.png": "PNG"}.items():
        Image.fromarray(images[0]).save(tmp_path / name, image_format)
    (tmp_path / "6.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "7.png").symlink_to("missing.png")
    (tmp_path / "subdirectory").mkdir()
    assert [frame.file_name for frame in read_frames(tmp_path)] == ["1.jfif", "2", "3.gif", "4.dat"]
    assert all(name in caplog.text for name in (".5.png", "6.heic", "7.png", "subdirectory"))


def test_only_unrelated_photographs_start_new_scenes(tmp_path, carphone, astronaut):
    photographs = [astronaut, carphone[0], astronaut[:256, 100:356], carphone[60][:, ::-1]]
    for name, images, expected in (("video", carphone[:40:2], False), ("photographs", photographs, True)):
        (tmp_path / name).mkdir()
        for index, image in enumerate(images):
            cv2.imwrite(str(tmp_path / name / f"{index}.jpg"), image)
        assert {frame.is_new_scene for frame in read_frames(tmp_path / name)} == {expected}
