"""Reads OTLP requests in JSON, one on each line, with OpenTelemetry's own message types. It prints their
spans once each, in the order in which they came."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)


def with_ids_as_base64(fields):
    """OTLP's JSON differs from Protobuf's only in that its ids are hexadecimal."""
    for key in {"traceId", "spanId", "parentSpanId"} & fields.keys():
        fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


spans = {}
for line in sys.stdin:
    request = json_format.ParseDict(json.loads(line, object_hook=with_ids_as_base64), ExportTraceServiceRequest())
    for span in request.resource_spans[0].scope_spans[0].spans:
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        spans[span.span_id] = {
            "name": span.name,
            "trace": span.trace_id.hex(),
            "id": span.span_id.hex(),
            "parent": span.parent_span_id.hex(),
            "start": span.start_time_unix_nano,
            "end": span.end_time_unix_nano,
            "attributes": {own.key: getattr(own.value, own.value.WhichOneof("value")) for own in span.attributes},
        }
print(json.dumps(list(spans.values())))
