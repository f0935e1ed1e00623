FROM python:3.11-slim-bookworm AS build
# Further extras, with commas between them: --build-arg EXTRAS=cluster
ARG EXTRAS=""
WORKDIR /usr/src/conformal
COPY pyproject.toml requirements.lock README.md ./
COPY monitor/ monitor/
RUN python -m venv /opt/conformal \
    && /opt/conformal/bin/pip install --no-cache-dir --constraint requirements.lock ".[registry,parquet${EXTRAS:+,$EXTRAS}]"

FROM python:3.11-slim-bookworm
# A new Docker volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --no-create-home conformal \
    && install -d -o 10001 -g 10001 /var/lib/conformal
COPY --from=build /opt/conformal /opt/conformal
COPY deploy/kubernetes/keep-running /opt/conformal/bin/
# These override the config, so that the health check and the volume always match it.
ENV PATH=/opt/conformal/bin:$PATH \
    CONFORMAL_HTTP__HOST=0.0.0.0 \
    CONFORMAL_HTTP__PORT=9464 \
    CONFORMAL_STATE_DIR=/var/lib/conformal/state
# A number, as Kubernetes cannot tell that a name is not root.
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CONFORMAL_HTTP__PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["conformal-monitor"]
CMD ["run", "--config", "/etc/conformal/monitor.yaml"]
