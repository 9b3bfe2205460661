import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from poikeras import PoikerasError
from poikeras.data.layout import Layout
from poikeras.data.photo_reader import Failures, PhotoReader
from poikeras.data.photos import read_photo
from poikeras.data.posts import read_posts
from tests.support import encoded, exif, picture


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), dtype=int)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_plain_files_keep_their_bytes(kind):
    data = encoded(picture(), kind)
    assert read_photo(data) == data


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_location_is_removed(kind):
    tags = exif(GPSInfo={27: b"SECRET PLACE"})
    data = encoded(picture(), kind, exif=tags, xmp=b"<x>SECRET PLACE</x>")
    assert b"SECRET" in data
    clean = read_photo(data + b"SECRET trailer")
    assert b"SECRET" not in clean
    np.testing.assert_array_equal(pixels(clean), pixels(data))


def test_a_jpeg_keeps_its_orientation():
    data = read_photo(encoded(picture(), exif=exif(Orientation=6, Make="phone")))
    assert dict(Image.open(io.BytesIO(data)).getexif()) == dict(exif(Orientation=6))


def test_odd_files_become_the_picture_that_a_viewer_shows():
    colour, grey = np.asarray(picture(), dtype=int), picture().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    animation = encoded(picture(), "GIF", save_all=True, append_images=[picture(5)])
    for data, expected in [
        (encoded(picture().convert("CMYK")), colour),
        (encoded(picture(), "TIFF"), colour),
        (encoded(picture(), "HEIF"), colour),
        (
            encoded(picture().rotate(90, expand=True), "HEIF", exif=exif(Orientation=6).tobytes()),
            colour,
        ),
        (encoded(picture(), "WEBP"), colour),
        (encoded(picture().quantize(), "PNG"), colour),
        (animation, colour),
        (encoded(picture().rotate(180), "PNG", exif=exif(Orientation=3)), colour),
        (encoded(deep, "PNG"), np.asarray(grey)[..., None]),
        (encoded(Image.new("RGBA", (8, 8)), "PNG"), 255),
    ]:
        assert np.abs(pixels(read_photo(data)) - expected).mean() < 8


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"<html>Not found</html>", "not an image"),
        (encoded(picture(size=(400, 400)))[:3000], "truncated"),
        (encoded(Image.new("1", (9000, 9000)), "PNG"), "megapixels"),
        (encoded(picture(size=(400, 400)), "HEIF")[:-900], "."),
    ],
    ids=["html", "truncated", "huge", "heic"],
)
def test_bad_files_are_named(data, message):
    with pytest.raises(PoikerasError, match=message):
        read_photo(data)


def reader(images):
    frame = pd.DataFrame({"text": "", "image": images})
    return PhotoReader(read_posts(frame, Layout(), labelled=False))


def test_a_few_bad_photos_are_left_out_and_named(capsys):
    good = encoded(picture())
    photos = reader([good] * 40 + ["gone.jpg", b"junk"])
    assert list(photos.read([41, 0, 40])) == [b"", good, b""]
    failures = photos.failures()
    failures.add(photos.described())
    failures.report()
    assert "gone.jpg: no such file" in capsys.readouterr().err


def test_a_wrong_folder_stops_the_job_at_once(tmp_path):
    with pytest.raises(PoikerasError, match=f"row 1: {tmp_path}/a.jpg: no such file"):
        reader(["", str(tmp_path / "a.jpg"), "b.jpg", encoded(picture())]).failures()


def test_the_only_photo_of_ten_posts_may_fail():
    assert reader(["gone.jpg"] + [""] * 9).failures().photos == 1
    with pytest.raises(PoikerasError, match="2 of 2"):
        reader(["gone.jpg"] * 2 + [""] * 8).failures()


@pytest.mark.parametrize(("photos", "most"), [(1, 0), (2, 1), (10, 3), (60, 3), (200, 10)])
def test_how_many_photos_may_fail(photos, most):
    failures = Failures(photos=photos)
    failures.add(["Gone."] * most)
    with pytest.raises(PoikerasError, match=f"{most + 1} of {photos} .* at most {most} may"):
        failures.add(["Gone."])
