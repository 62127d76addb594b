global: {scrape_interval: 15s}
scrape_configs:
  - job_name: homeostat
    authorization: {credentials_file: /run/secrets/read}
    static_configs: [{targets: ["homeostat:4318"]}]
