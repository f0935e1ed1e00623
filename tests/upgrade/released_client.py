"""Run with a release's package on the path. For each line read, prints what its clients serve."""

import json
import sys

import monitor

if __name__ == "__main__":
    clients = [monitor.Client(source) for source in sys.argv[1:]]
    for line in sys.stdin:
        decisions = [client.decide(json.loads(line)) for client in clients]
        served = [
            {"output": d.output, "stale": d.stale, "event": d.event.decode()} for d in decisions
        ]
        print(json.dumps(served), flush=True)
