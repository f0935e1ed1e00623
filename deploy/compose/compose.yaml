# A demonstration: one broker, no passwords, and every port on loopback.
name: conformal-monitor

services:
  kafka:
    image: apache/kafka:4.1.0
    # Any one setting makes this image drop all of its defaults, so the list is complete.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:9092,HOST://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 6  # The traffic never stops.
    ports: ["127.0.0.1:19092:19092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 30s
      start_period: 2m

  monitor:
    build: ../..
    restart: unless-stopped
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./monitor.yaml:/etc/conformal/monitor.yaml:ro
      - monitor:/var/lib/conformal
    depends_on:
      kafka: {condition: service_healthy}

  traffic:
    build: ../..
    command: [demo, --bootstrap-servers, "kafka:9092", --url, "http://monitor:9464"]
    restart: unless-stopped
    healthcheck: {disable: true}  # The image's check is for a server.
    depends_on:
      monitor: {condition: service_healthy}

  relay:
    build: ../..
    command: [relay, --decide, --bootstrap-servers, "kafka:9092"]
    restart: unless-stopped
    environment:
      CONFORMAL_HTTP__TOKEN: ${RELAY_TOKEN:-demo}  # Within its container it is not on loopback.
    ports: ["127.0.0.1:9465:9464"]
    stop_grace_period: 30s  # It flushes for up to 20 s.
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/conformal-monitor.json
    ports: ["127.0.0.1:3000:3000"]
    # Not provisioning/alerting: Prometheus raises the same alerts, and each would come twice.
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  kafka:
  monitor:
