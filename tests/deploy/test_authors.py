"""An author model of an earlier release, behind a server."""

import copy

import numpy as np
import pytest

from poikeras import PoikerasError
from poikeras.data.photos import read_photo
from poikeras.deploy import server
from poikeras.deploy.client import Client
from poikeras.deploy.saved import Export
from poikeras.records.schema import serialize_author
from tests.deploy.servers import Stock, serving
from tests.stored.test_formats import unpack
from tests.support import encoded, picture

HEIC = encoded(picture(), "HEIF")


@pytest.fixture(scope="module")
def authors_export(tmp_path_factory):
    return Export(unpack("authors-1", tmp_path_factory.mktemp("authors")) / "run" / "export" / "1")


def test_an_authors_photos_are_converted(authors_export):
    right = authors_export(author=[serialize_author("en", ["soup"], [read_photo(HEIC)])])
    with (
        serving(Stock(authors_export, "pan", 1)) as address,
        Client(address, "pan") as client,
    ):
        reply = client(author=[serialize_author("en", ["soup"], [HEIC, b"junk"]), b"no author"])
    assert reply["photos_used"].tolist() == [1, 0]
    assert reply["status"].tolist() == [b"ok", b"unreadable"]
    np.testing.assert_allclose(reply["scores"][:1], right["scores"], atol=1e-5)


def test_other_scores_for_authors_stop_the_client(authors_export):
    old, author = copy.copy(authors_export), [serialize_author("en", ["soup"])]
    old.signatures = {"serving_default": old.signatures["serving_default"]}

    def run_another_model(*request):
        reply = authors_export.run(*request)
        return reply | {"scores": reply["scores"] ** 2}

    with serving(server.Service(old, "pan", 1)) as address, Client(address, "pan") as client:
        assert client(author=author)["status"].tolist() == [b"ok"]
        old.run = run_another_model
        with pytest.raises(PoikerasError, match="now serves another model"):
            client(author=author)
