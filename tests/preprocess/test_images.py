import io

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from poikeras.data import limits
from poikeras.preprocess import images
from poikeras.preprocess.images import ImageDecoder
from tests.support import encoded, exif, picture

DECODER = ImageDecoder(32)


def decode(*files):
    return [part.numpy() for part in DECODER(tf.constant(files))]


def assert_as_pillow_shows(data):
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown)
    expected = np.asarray(shown.convert("RGB").resize((32, 32)), dtype=int)
    assert np.abs(decode(data)[0][0] - expected).mean() < 3


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(orientation, endian):
    tags = exif(Make="phone", Orientation=orientation)
    tags.endian = endian
    assert_as_pillow_shows(encoded(picture(), exif=tags.tobytes()))


@pytest.mark.parametrize("size", [(20, 30), (70, 64), (130, 200), (1600, 1200)])
def test_jpegs_at_every_reduced_scale(size):
    assert_as_pillow_shows(encoded(picture(size=size), quality=95, subsampling=0))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "L"),
        *(("PNG", m) for m in ("RGB", "L", "P", "RGBA", "LA")),
        ("GIF", "P"),
        ("BMP", "RGB"),
    ],
)
def test_other_formats(kind, mode):
    image = picture().convert(mode)
    if "A" in mode:
        image.putalpha(picture(3).convert("L"))
    assert_as_pillow_shows(encoded(image, kind))


def test_bad_rows_leave_the_others_alone():
    good = encoded(picture(size=(400, 400)))
    huge = encoded(Image.new("1", (9000, 9000)), "PNG")
    pixels, decoded = decode(b"", good[:3000], good, b"junk", huge, b"\x89PNG", good)
    assert decoded.tolist() == [False, False, True, False, False, False, True]
    assert not pixels[~decoded].any()
    np.testing.assert_array_equal(pixels[6], decode(good)[0][0])


@given(st.binary(max_size=60))
def test_a_damaged_exif_block_does_not_lose_the_picture(block):
    assert decode(encoded(picture(), exif=b"Exif\0\0" + block))[1].all()


def test_keeping_the_aspect_centres_the_picture_on_black():
    wide = encoded(Image.new("RGB", (200, 100), "white"), "PNG")
    turned = encoded(Image.new("RGB", (200, 100), "white"), exif=exif(Orientation=6))
    line = encoded(Image.new("RGB", (900, 1), "white"), "PNG")
    pixels, decoded = ImageDecoder(32, keep_aspect=True)(tf.constant([wide, turned, line]))
    expected = np.zeros((32, 32), bool)
    expected[8:24] = True
    assert decoded.numpy().all()
    assert np.array_equal(pixels[0, ..., 0] > 250, expected)
    assert np.array_equal(pixels[1, ..., 0] > 250, expected.T)


def test_other_formats_are_measured_before_they_are_decoded(monkeypatch):
    kinds = [("GIF", {}), ("WEBP", {}), ("WEBP", {"lossless": True}), ("WEBP", {"xmp": b"x"})]
    files = [
        encoded(picture(size=(300, side)), kind, **options)
        for kind, options in [*kinds, ("BMP", {})]
        for side in (20, 21)
    ]
    monkeypatch.setattr(limits, "MAX_PIXELS", 6000)
    untraced = images._batch_decoder.__wrapped__(32, keep_aspect=False)
    assert untraced(tf.constant(files))[1].numpy().tolist() == [True, False] * 5
