// A login service instrumented with the OpenTelemetry SDK for Node.js.
// Its arguments are the encoding (json or protobuf), the temporality (cumulative or delta), an address and a key.
// Each line of standard input is a JSON list of [milliseconds, outcome] to record.

import { argv, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";

import {
  AggregationTemporalityPreference,
  OTLPMetricExporter as JsonExporter,
} from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPMetricExporter as ProtobufExporter } from "@opentelemetry/exporter-metrics-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";

const [encoding, temporality, address, requirement] = argv.slice(2);
const { CUMULATIVE, DELTA } = AggregationTemporalityPreference;
const exporter = new (encoding === "json" ? JsonExporter : ProtobufExporter)({
  url: `http://${address}/v1/metrics`,
  temporalityPreference: temporality === "delta" ? DELTA : CUMULATIVE,
});
const meter = new MeterProvider({
  resource: resourceFromAttributes({ "service.name": "login", requirement }),
  readers: [new PeriodicExportingMetricReader({ exporter, exportIntervalMillis: 1000 })],
}).getMeter("login");
const responseTime = meter.createHistogram("login.response_time", { unit: "ms" });
const attempts = meter.createCounter("login.attempts", { unit: "{attempt}" });

let recorded = 0;
for await (const line of createInterface({ input: stdin })) {
  /** @type {[milliseconds: number, outcome: string][]} */
  const logins = JSON.parse(line);
  for (const [milliseconds, outcome] of logins) {
    responseTime.record(milliseconds);
    attempts.add(1, { outcome });
  }
  recorded += logins.length;
  stdout.write(`recorded ${recorded}\n`);
}
