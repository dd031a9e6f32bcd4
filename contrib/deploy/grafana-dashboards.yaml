apiVersion: 1

providers:
  - name: riotlimit
    type: file
    options:
      path: /etc/grafana/dashboards
