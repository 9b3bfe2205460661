"""Calling a served export over gRPC. Imports no TensorFlow."""

from pathlib import Path
from typing import Any, Self

import grpc
import pandas as pd
import tenacity
from grpc import StatusCode

from poikeras.catalog import task_of_signature
from poikeras.data.posts import Table
from poikeras.deploy import wire
from poikeras.deploy.backend import Reply
from poikeras.deploy.bulk import predictions
from poikeras.deploy.versions import OWN_SIGNATURE_PREFIX, SIGNATURE
from poikeras.deploy.witness import Inputs, ModelChangedError, Witness
from poikeras.errors import PoikerasError, listing
from poikeras.files import StrPath
from poikeras.inputs.columns import converted_inputs

FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 8
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # gRPC would wait up to two minutes before it tried a restarted server again.
    ("grpc.initial_reconnect_backoff_ms", 250),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class Client:
    """A model on TF Serving, or on the embedded server.

    It stays on the model that first answers it, and raises if the server changes to another.
    `deadline` is in seconds, for each call. A call to a server that is away or overloaded is
    tried up to `retries` more times. `ca_file` holds the authority to trust, and implies `tls`.

    Example:
        with Client("localhost:8500", "poi") as client:
            client.predict("posts.csv")
    """

    def __init__(
        self,
        address: str,
        model: str,
        *,
        tls: bool = False,
        ca_file: StrPath | None = None,
        deadline: float = 120,
        retries: int = 5,
    ) -> None:
        self.address, self.model, self.deadline = address, model, deadline
        self.version: int | None = None
        self.classes: list[str] = []
        self._own_signature: str | None = None
        self._witness = Witness(self._send)
        if tls or ca_file:
            trusted = grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
            self._channel = grpc.secure_channel(address, trusted, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        jitter = FIRST_WAIT_SECONDS
        growing = tenacity.wait_exponential(FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS - jitter)
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            stop=tenacity.stop_after_attempt(retries + 1),
            wait=growing + tenacity.wait_random(0, jitter),
            reraise=True,
        )
        try:
            self._learn_model()
        except PoikerasError:
            self.close()
            raise

    def __call__(self, **inputs: list[bytes]) -> Reply:
        """Asks `serving_default`, with one list of bytes for each of its inputs.

        Photos are converted as `predict` converts them.
        """
        inputs = converted_inputs(inputs, self.outputs)
        if self._own_signature:
            return self._send(inputs)
        try:
            return self._witness(inputs)
        except ModelChangedError:
            raise PoikerasError(self._another_model()) from None

    def predict(self, data: Table, *, objects: str | None = None, **columns: str) -> pd.DataFrame:
        """A row for each post of a table. `columns` renames any of text, image and id."""
        task = task_of_signature(self.inputs)
        options = task.configure(columns=columns or None, objects=objects)
        return predictions(self, list(task.read_queries(self, data, options)))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _learn_model(self) -> None:
        request = {"model_spec": self._spec(), "metadata_field": ["signature_def"]}
        response = self._call("GetModelMetadata", request)
        signatures = response.metadata["signature_def"].value.signature_def
        signature = signatures[SIGNATURE]
        self.inputs, self.outputs = set(signature.inputs), set(signature.outputs)
        readable = all(output.dtype in wire.TYPES for output in signature.outputs.values())
        if not (readable and {"classes", "scores"} <= self.outputs):
            raise PoikerasError(
                f"The model {self.model!r} at {self.address} is not a poikeras export. "
                f"Its outputs are {listing(sorted(self.outputs)) or 'none'}."
            )
        self.version = response.model_spec.version.value
        own_names = (name for name in signatures if name.startswith(OWN_SIGNATURE_PREFIX))
        self._own_signature = next(own_names, None)
        blank = self(**{name: [b""] for name in self.inputs})
        self.classes = _classes(blank)
        # Two models may be served, in turn, under one name and number.
        self.identity = (
            self._own_signature or f"{self.model} {self.version} {self._witness.first_scores()}"
        )

    def _send(self, inputs: Inputs) -> Reply:
        spec = self._spec() | {"signature_name": self._own_signature or SIGNATURE}
        response = self._call("Predict", wire.predict_request(spec, inputs))
        reply = {name: wire.array(tensor) for name, tensor in response.outputs.items()}
        if set(reply) != self.outputs:
            raise PoikerasError(self._another_model())
        if self.classes and len(reply["classes"]) and _classes(reply) != self.classes:
            raise PoikerasError(self._another_model())
        return reply

    def _another_model(self) -> str:
        return (
            f"{self.address} now serves another model as {self.model!r} than the one that this "
            "job began on. Start the job again."
        )

    def _spec(self) -> dict[str, Any]:
        pinned = {} if self.version is None else {"version": {"value": self.version}}
        return {"name": self.model} | pinned

    def _call(self, name: str, fields: dict[str, Any]) -> Any:
        request, response = wire.CALLS[name]
        method = self._channel.unary_unary(
            f"{wire.SERVICE}/{name}", request.SerializeToString, response.FromString
        )
        try:
            return self._retrying.copy()(method, request(**fields), timeout=self.deadline)
        except grpc.RpcError as error:
            raise PoikerasError(self._cause(error.code(), error.details())) from error

    def _cause(self, code: StatusCode, details: str) -> str:
        if code == StatusCode.DEADLINE_EXCEEDED:
            return f"{self.address} gave no answer within {self.deadline:g} s. Raise --deadline."
        if code == StatusCode.NOT_FOUND and self.version is not None:
            return (
                f"{self.address} no longer serves version {self.version} of {self.model!r}, "
                "which this job began on. Start the job again."
            )
        if code == StatusCode.FAILED_PRECONDITION and self._own_signature:
            return self._another_model()
        if code == StatusCode.UNAVAILABLE:
            return (
                f"No server answers at {self.address}, or it is overloaded. Check the address, "
                f"and whether it needs --tls or --ca-file. gRPC says: {details}"
            )
        return f"{self.address} answered {code.name} for the model {self.model!r}: {details}"


def _classes(reply: Reply) -> list[str]:
    return [name.decode() for name in reply["classes"][0]]


def _is_passing(error: BaseException) -> bool:
    if not isinstance(error, grpc.RpcError) or "larger than max" in (error.details() or ""):
        return False
    return error.code() in (StatusCode.UNAVAILABLE, StatusCode.RESOURCE_EXHAUSTED)
