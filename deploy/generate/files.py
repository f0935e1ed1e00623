"""Every generated file, by its path under the deploy folder."""

import io
import json

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from deploy.generate import grafana, prometheus
from deploy.generate.dashboard import dashboard
from deploy.generate.panels import Json

_HEADER = "# Written by `python -m deploy.generate`. Edit the definitions there, not this file.\n"


def render(runbook_base: str = "") -> dict[str, str]:
    runbook = f"{runbook_base.rstrip('/')}/docs/runbook.md" if runbook_base else "docs/runbook.md"
    return {
        "prometheus/rules.yml": _yaml(prometheus.rules(runbook)),
        "grafana/provisioning/datasources/conformal-monitor.yml": _yaml(grafana.data_sources()),
        "grafana/provisioning/dashboards/conformal-monitor.yml": _yaml(grafana.providers()),
        "grafana/provisioning/alerting/conformal-monitor.yml": _yaml(grafana.rules(runbook)),
        "grafana/dashboards/conformal-monitor.json": json.dumps(dashboard(), indent=2) + "\n",
    }


def _yaml(document: Json) -> str:
    unshared = json.loads(json.dumps(document))  # A shared object would be written as an alias.
    walk_tree(unshared)  # Queries of several lines become literal blocks.
    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(unshared, text)
    return _HEADER + text.getvalue()
