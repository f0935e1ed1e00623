global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules and the dashboard select this job by name. Give sidecar relays another.
  - job_name: conformal-monitor
    static_configs:
      - targets: [monitor:9464]
