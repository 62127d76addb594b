apiVersion: v2
name: homeostat
description: Judges live telemetry against requirement files, alerts, and writes remediation intents.
version: 0.1.0
