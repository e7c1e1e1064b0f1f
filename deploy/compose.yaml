# Prometheus, Pyroscope and Grafana for an agent on this host, on loopback alone. See docs/grafana.md.
services:
  prometheus:
    image: prom/prometheus:v2.53.0
    network_mode: host
    command:
      - --config.file=/etc/prometheus/spanbpf.yaml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
      - --enable-feature=exemplar-storage
    volumes:
      - ./prometheus.yaml:/etc/prometheus/spanbpf.yaml:ro
      - prometheus:/prometheus

  pyroscope:
    image: grafana/pyroscope:2.2.1
    command:
      - -config.file=/etc/pyroscope/config.yaml
      - -usage-stats.enabled=false
    ports:
      - 127.0.0.1:4040:4040
    volumes:
      - pyroscope:/data

  grafana:
    image: grafana/grafana:11.3.1
    network_mode: host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/spanbpf.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/spanbpf.yaml:ro
      - ./dashboard.json:/etc/grafana/dashboards/spanbpf.json:ro

volumes:
  prometheus: {}
  pyroscope: {}
