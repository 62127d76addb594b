"""Reads, edits and sends remote write 1.0 requests."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import cramjam
import requests
from google.protobuf import descriptor_pb2, message_factory, text_format

# Only the fields that tests look at. Protobuf keeps the others as they are.
SCHEMA = """
name: "remote_write.proto"
message_type {
  name: "WriteRequest"
  field { name: "timeseries" number: 1 label: LABEL_REPEATED type_name: "Series" }
}
message_type {
  name: "Series"
  field { name: "labels" number: 1 label: LABEL_REPEATED type_name: "Label" }
  field { name: "samples" number: 2 label: LABEL_REPEATED type_name: "Sample" }
  field { name: "histograms" number: 4 label: LABEL_REPEATED type_name: "Histogram" }
}
message_type {
  name: "Label"
  field { name: "name" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type: TYPE_STRING }
}
message_type {
  name: "Sample"
  field { name: "value" number: 1 type: TYPE_DOUBLE }
  field { name: "timestamp" number: 2 type: TYPE_INT64 }
}
message_type {
  name: "Histogram"
  field { name: "count" number: 1 type: TYPE_UINT64 }
  field { name: "sum" number: 3 type: TYPE_DOUBLE }
  field { name: "schema" number: 4 type: TYPE_SINT32 }
  field { name: "spans" number: 11 label: LABEL_REPEATED type_name: "Span" }
  field { name: "deltas" number: 12 label: LABEL_REPEATED type: TYPE_SINT64 }
  field { name: "timestamp" number: 15 type: TYPE_INT64 }
}
message_type {
  name: "Span"
  field { name: "offset" number: 1 type: TYPE_SINT32 }
  field { name: "length" number: 2 type: TYPE_UINT32 }
}
"""
FILE = text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto())
WriteRequest: Any = message_factory.GetMessages([FILE])["WriteRequest"]


def samples(body: bytes) -> list[tuple[dict[str, str], float]]:
    """Each sample's labels and value."""
    request = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body)))
    return [
        ({label.name: label.value for label in series.labels}, sample.value)
        for series in request.timeseries
        for sample in series.samples
    ]


def moved(body: bytes, milliseconds: int) -> bytes:
    """The same request, with its newest point at the given time."""
    request = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body)))
    points = [point for series in request.timeseries for point in (*series.samples, *series.histograms)]
    shift = milliseconds - max((point.timestamp for point in points), default=0)
    for point in points:
        point.timestamp += shift
    return bytes(cramjam.snappy.compress_raw(request.SerializeToString()))


def write(address: str, points: Iterable[tuple[dict[str, str], float, int]]) -> None:
    """Each point is its labels, its value, and its time in milliseconds."""
    request = WriteRequest()
    for labels, value, milliseconds in points:
        request.timeseries.add(labels=pairs(labels), samples=[{"value": value, "timestamp": milliseconds}])
    send(address, request.SerializeToString())


class Native(NamedTuple):
    """A native histogram without gaps. Its first bucket ends at 2 ** (offset / 2**schema)."""

    counts: list[int]
    sum: float
    offset: int = 1
    schema: int = 0


def write_native(address: str, points: Iterable[tuple[dict[str, str], Native, int]]) -> None:
    request = WriteRequest()
    for labels, native, milliseconds in points:
        request.timeseries.add(labels=pairs(labels)).histograms.add(
            count=sum(native.counts),
            sum=native.sum,
            schema=native.schema,
            spans=[{"offset": native.offset, "length": len(native.counts)}],
            deltas=[count - before for before, count in pairwise([0, *native.counts])],
            timestamp=milliseconds,
        )
    send(address, request.SerializeToString())


def pairs(labels: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": text} for name, text in sorted(labels.items())]


def send(address: str, request: bytes) -> None:
    body = bytes(cramjam.snappy.compress_raw(request))
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
    requests.post(f"http://{address}/api/v1/write", data=body, headers=headers, timeout=30).raise_for_status()
