apiVersion: 1
providers:
  - {name: homeostat, folder: Homeostat, type: file, options: {path: /etc/grafana/dashboards}}
