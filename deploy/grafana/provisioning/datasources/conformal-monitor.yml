# Written by `python -m deploy.generate`. Edit the definitions there, not this file.
apiVersion: 1
datasources:
  - name: Conformal Prometheus
    uid: conformal-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      httpMethod: POST
      timeInterval: 15s
