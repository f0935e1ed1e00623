"""Run with a release's package on the path. For each line read, prints what its clients serve."""

import json
import sys

import monitor

if __name__ == "__main__":
    clients = [monitor.Client(source) for source in sys.argv[1:]]
    print(json.dumps(monitor.__file__), flush=True)
    for line in sys.stdin:
        decisions = [client.decide(json.loads(line)) for client in clients]
        served = [[d.threshold, d.output, d.stale, d.event.decode()] for d in decisions]
        print(json.dumps(served), flush=True)
