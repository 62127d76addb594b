"""A login service that only logs, with the tags of the specification's section 7.6.

Each line of standard input is a JSON list of [milliseconds, outcome] to record.
"""

import argparse
import json
import logging
import sys

from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter as HttpExporter
from opentelemetry.instrumentation.logging.handler import LoggingHandler
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=["grpc", "http"])
    parser.add_argument("address")
    options = parser.parse_args()

    url = f"http://{options.address}"
    exporter = GrpcExporter(url) if options.protocol == "grpc" else HttpExporter(f"{url}/v1/logs")
    provider = LoggerProvider(resource=Resource.create({"service.name": "login"}))
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter, max_queue_size=100_000))
    logger = logging.getLogger("login")
    logger.setLevel(logging.INFO)
    logger.addHandler(LoggingHandler(logger_provider=provider))
    recorded = 0
    for line in sys.stdin:
        for milliseconds, outcome in json.loads(line):
            recorded += 1
            extra = {"requirement": "REQ-F-AUTH-001", "user_id": recorded, "latency_ms": milliseconds}
            logger.log(logging.ERROR if outcome == "failure" else logging.INFO, "the password is hunter2", extra=extra)
            logger.warning("this is about no requirement")
        provider.force_flush()
        sys.stdout.write(f"recorded {recorded}\n")


if __name__ == "__main__":
    main()
