# Written by `python -m deploy.generate`. Edit the definitions there, not this file.
apiVersion: 1
providers:
  - name: conformal-monitor
    folder: Conformal monitor
    type: file
    options:
      path: /var/lib/grafana/dashboards
