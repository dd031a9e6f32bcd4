# The relay, with Prometheus and Grafana. Its settings go in .env, beside this file.
name: riotlimit

services:
  relay:
    build:
      context: ../..
      dockerfile: contrib/deploy/Dockerfile
    env_file: .env
    environment: # these override .env, because the port below and Prometheus rely on them
      HOST: 0.0.0.0
      PORT: "8985"
    ports:
      - 127.0.0.1:8985:8985
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 25s # longer than SHUTDOWN_TIMEOUT, so that the queue drains
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment: # anyone may look, and nobody can log in with the default admin password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/riotlimit.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/riotlimit.yaml:ro
      - ../riotprom/dashboard.json:/etc/grafana/dashboards/riotlimit.json:ro
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped

volumes:
  prometheus:
