apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      exemplarTraceIdDestinations:
        - name: call
          url: http://127.0.0.1:7726/?call=$${__value.raw}
          urlDisplayLabel: Show this call
  - name: Pyroscope
    type: grafana-pyroscope-datasource
    access: proxy
    url: http://127.0.0.1:4040
