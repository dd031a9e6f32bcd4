global:
  scrape_interval: 15s

scrape_configs:
  - job_name: riotlimit-relay
    static_configs:
      - targets: ["relay:8985"]
