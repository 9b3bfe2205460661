"""Formats, modes and orientations, against the picture that each file was made from."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from poikeras import PoikerasError
from poikeras.data.photos import is_bare_png, read_photo
from poikeras.preprocess.images import ImageDecoder
from tests.support import encoded, exif, picture

DECODER = ImageDecoder(32)
COLOUR, GREY = picture(), picture().convert("L")
SIDEWAYS = COLOUR.rotate(90, expand=True)
TURN = exif(Orientation=6).tobytes()
XMP = '<rdf:Description tiff:Orientation="6"/>'


def decode(file):
    pixels, decoded = DECODER(tf.constant([file]))
    return pixels.numpy()[0] if decoded[0] else None


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def as_pillow_shows(file):
    return file, on_white(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def bmp_without_masks():
    """Pillow writes 32 bits a pixel only with bit masks, which count as a compression."""
    file = encoded(COLOUR.convert("RGBA"), "BMP")
    return file[:30] + bytes(4) + file[34:]


def chunk(name, content):
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)


def grey_png(bits, *, clear=None):
    """Pillow writes no grey PNG of 2 or 4 bits. `clear` is the level that is transparent."""
    top = 2**bits - 1
    levels = (np.asarray(GREY) / 255 * top).round().astype(">u2")
    samples = np.unpackbits(levels[..., None].view(np.uint8), axis=2)[..., -bits:]
    rows = np.pad(np.packbits(samples.reshape(GREY.height, -1), axis=1), [(0, 0), (1, 0)])
    parts = [chunk(b"IHDR", struct.pack(">IIB4x", *GREY.size, bits))]
    if clear is not None:
        parts.append(chunk(b"tRNS", clear.to_bytes(2)))
    parts += [chunk(b"IDAT", zlib.compress(rows.tobytes())), chunk(b"IEND", b"")]
    shown = np.where(levels == clear, 255, levels / top * 255).astype(np.uint8)
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts), Image.fromarray(shown)


def with_text(name, text, *, packed=False):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt(name, text, zip=packed)
    return encoded(SIDEWAYS, "PNG", pnginfo=texts), COLOUR


def with_segment(jpeg, marker, content):
    return jpeg[:2] + marker + (len(content) + 2).to_bytes(2) + content + jpeg[2:]


def see_through(mode="RGBA"):
    image = COLOUR.convert(mode)
    image.putalpha(picture(3).convert("L"))
    return image


def misfit_exif(tag, kind):
    """Asks for a turn, and has a tag of the wrong type."""
    entries = sorted([(tag, kind, 1, b"A\0\0\0"), (0x0112, 3, 1, b"\0\6\0\0")])
    return b"MM\0*\0\0\0\x08\0\2" + b"".join(struct.pack(">HHI4s", *e) for e in entries) + bytes(4)


def gif_with_its_own_palette():
    file = encoded(FEW_COLOURS, "GIF", transparency=1, include_color_table=True)
    return as_pillow_shows(file)


FEW_COLOURS = COLOUR.quantize(4)
PLAIN_PNG, TURNED_JPEG = encoded(SIDEWAYS, "PNG"), encoded(SIDEWAYS, exif=TURN)
ANIMATION = {"save_all": True, "append_images": [picture(5)]}
READ_IN_THE_GRAPH = {
    **{f"png of {bits} bits": grey_png(bits) for bits in (1, 2, 4, 8, 16)},
    **{f"png of {bits} bits, clear": grey_png(bits, clear=1) for bits in (2, 4, 8)},
    "png of 1 bit, clear": grey_png(1, clear=0),
    "png of 16 bits, clear": grey_png(16, clear=257 * int(np.median(GREY))),
    **{
        f"png palette of {bits} bits {options}": as_pillow_shows(
            encoded(COLOUR.quantize(2**bits), "PNG", bits=bits, **options)
        )
        for bits in (1, 2, 4, 8)
        for options in ({}, {"transparency": 1})
    },
    **{
        f"{kind} turned {turn}": as_pillow_shows(encoded(COLOUR, kind, exif=exif(Orientation=turn)))
        for kind in ("PNG", "WEBP")
        for turn in range(1, 9)
    },
    **{
        f"{kind} {mode}": as_pillow_shows(encoded(COLOUR.convert(mode), kind))
        for kind, modes in {"JPEG": ["CMYK"], "BMP": ["L", "RGB"], "GIF": "1LP"}.items()
        for mode in modes
    },
    "png with exif at its end": (
        PLAIN_PNG[:-12] + chunk(b"eXIf", TURN[6:]) + PLAIN_PNG[-12:],
        COLOUR,
    ),
    "png with xmp": with_text("XML:com.adobe.xmp", XMP),
    "png before a turned jpeg": (PLAIN_PNG + TURNED_JPEG, SIDEWAYS),
    "png animation": (encoded(COLOUR, "PNG", **ANIMATION), COLOUR),
    "jpeg with late exif": (with_segment(TURNED_JPEG, b"\xff\xe2", bytes(60_000)), COLOUR),
    "jpeg with padding": (TURNED_JPEG[:2] + b"\xff\xff" + TURNED_JPEG[2:], COLOUR),
    "jpeg with xmp": (encoded(SIDEWAYS, xmp=XMP.encode()), COLOUR),
    "jpeg whose exif overrules": (
        encoded(COLOUR, xmp=XMP.encode(), exif=exif(Orientation=1)),
        COLOUR,
    ),
    "jpeg with a turned thumbnail": (
        with_segment(encoded(COLOUR), b"\xff\xed", TURNED_JPEG),
        COLOUR,
    ),
    "jpeg before a turned one": (encoded(COLOUR) + TURNED_JPEG, COLOUR),
    "jpeg with a damaged tag": (
        encoded(SIDEWAYS, exif=b"Exif\0\0" + misfit_exif(0x010F, 11)),
        COLOUR,
    ),
    "webp with a number as its make": (
        encoded(COLOUR, "WEBP", exif=misfit_exif(0x010F, 11)),
        COLOUR,
    ),
    "png with text as its resolution": (
        encoded(COLOUR, "PNG", exif=misfit_exif(0x011A, 2)),
        COLOUR,
    ),
    "webp with alpha": as_pillow_shows(encoded(see_through(), "WEBP")),
    "webp lossless with alpha": as_pillow_shows(encoded(see_through(), "WEBP", lossless=True)),
    "bmp of 32 bits": as_pillow_shows(bmp_without_masks()),
    "bmp palette": as_pillow_shows(encoded(COLOUR.quantize(256), "BMP")),
    "gif clear": as_pillow_shows(encoded(FEW_COLOURS, "GIF", transparency=2, comment="a, b")),
    "gif with its own palette": gif_with_its_own_palette(),
    "gif animation": as_pillow_shows(encoded(COLOUR, "GIF", loop=0, **ANIMATION)),
}
CONVERTED_FIRST = {
    "png with packed xmp": with_text("XML:com.adobe.xmp", XMP, packed=True),
    "png with exif as text": with_text("Raw profile type exif", f"\nexif\n1\n{TURN.hex()}"),
    "webp animation": (encoded(COLOUR, "WEBP", **ANIMATION), COLOUR),
    "bmp with alpha": as_pillow_shows(encoded(see_through(), "BMP")),
    "bmp of 1 bit": as_pillow_shows(encoded(COLOUR.convert("1"), "BMP")),
    "heic": (encoded(SIDEWAYS, "HEIF", exif=TURN), COLOUR),
    "avif": (encoded(SIDEWAYS, "AVIF", exif=TURN, speed=10), COLOUR),
    "tiff turned": (encoded(SIDEWAYS, "TIFF", exif=TURN), COLOUR),
    "tiff cmyk": (encoded(COLOUR.convert("CMYK"), "TIFF"), COLOUR),
    "tiff with alpha": as_pillow_shows(encoded(see_through("LA"), "TIFF")),
    **{
        f"tiff {dtype} up to {white}": (
            encoded(Image.fromarray((np.asarray(GREY) / 255 * white).astype(dtype)), "TIFF"),
            GREY,
        )
        for dtype, white in [("f4", 1), ("f4", 255), ("u2", 65535), ("i4", 255), ("i4", 2**31 - 1)]
    },
}


def assert_shows(pixels, expected):
    expected = np.asarray(expected.convert("RGB").resize((32, 32)), dtype=int)
    assert pixels is not None
    assert np.abs(pixels - expected).mean() < 3


@pytest.mark.parametrize("name", READ_IN_THE_GRAPH)
def test_the_graph_and_the_reader_see_what_a_viewer_shows(name):
    file, expected = READ_IN_THE_GRAPH[name]
    assert_shows(decode(file), expected)
    assert_shows(decode(read_photo(file)), expected)
    assert not is_bare_png(file) or read_photo(file) == file


@pytest.mark.parametrize("name", CONVERTED_FIRST)
def test_what_the_graph_cannot_show_it_refuses_and_the_reader_converts(name):
    file, expected = CONVERTED_FIRST[name]
    assert decode(file) is None
    assert_shows(decode(read_photo(file)), expected)


@pytest.mark.parametrize("size", [(900_000, 1), (2, 20_000)])
def test_a_long_strip_is_refused(size):
    strip = encoded(Image.new("L", size), "PNG")
    assert decode(strip) is None
    with pytest.raises(PoikerasError, match="100 times the other"):
        read_photo(strip)


def test_only_the_first_frame_of_a_gif_is_decoded():
    file, expected = READ_IN_THE_GRAPH["GIF P"]
    vast_frame = b"," + struct.pack("<4HB", 0, 0, 65_535, 65_535, 0) + b"\x02\x01\x00\x00"
    assert_shows(decode(file[:-1] + vast_frame * 100 + b";"), expected)


@given(st.sampled_from(sorted(READ_IN_THE_GRAPH | CONVERTED_FIRST)), st.randoms())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_is_read_or_refused_with_a_reason(name, random):
    file = bytearray((READ_IN_THE_GRAPH | CONVERTED_FIRST)[name][0])
    for _ in range(3):
        file[random.randrange(min(len(file), 120))] = random.randrange(256)
    assert DECODER(tf.constant([bytes(file), PLAIN_PNG]))[1][1]
    try:
        assert read_photo(bytes(file)).startswith((b"\xff\xd8", b"\x89PNG"))
    except PoikerasError as error:
        assert str(error)
