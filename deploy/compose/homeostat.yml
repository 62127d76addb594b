requirements: /etc/homeostat/requirements
data: /var/lib/homeostat/data
intents: {dir: /var/lib/homeostat/intents}
external_url: http://127.0.0.1:14318
auth:
  ingest_token_file: /run/secrets/ingest
  read_token_file: /run/secrets/read
  admin_token_file: /run/secrets/admin
receivers:
  - {name: alertmanager, alertmanager: {urls: ["http://alertmanager:9093"]}}
