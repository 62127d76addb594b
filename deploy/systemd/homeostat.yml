requirements: /etc/homeostat/requirements
data: /var/lib/homeostat/data
intents: {dir: /var/lib/homeostat/intents}
# To take telemetry from other hosts, change these and set `tls`.
listen: 127.0.0.1:4318
grpc_listen: 127.0.0.1:4317
auth:
  ingest_token_file: /etc/homeostat/tokens/ingest
  read_token_file: /etc/homeostat/tokens/read
  admin_token_file: /etc/homeostat/tokens/admin
