"""An app that is made before its workers, as a server or `multiprocessing` imports it."""

import json
import multiprocessing
import os
import sys
import time

from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess

from monitor import Client, Reporter

client = Client("thresholds.json", registry=REGISTRY)
reporter = Reporter(os.environ["SERVERS"], predictions_topic=os.environ["TOPIC"], registry=REGISTRY)


def serve(event_id):
    decision = client.decide({"id": event_id, "probs": [0.6, 0.4]})
    reporter.decision(decision)
    return os.getpid(), decision.threshold


def application(environ, start_response):
    start_response("200 OK", [])
    if environ["PATH_INFO"] == "/metrics":
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        return [generate_latest(registry)]
    time.sleep(0.02)  # So that requests at once reach different workers.
    return [json.dumps(serve(environ["PATH_INFO"])).encode()]


def serve_once_reloaded(name):
    while client.decide({"id": 0, "probs": [1]}).threshold != 0.75:
        time.sleep(0.02)
    for number in range(100):
        serve(f"{name}-{number}")


if __name__ == "__main__":
    serve("parent")
    context = multiprocessing.get_context(sys.argv[1])
    children = [context.Process(target=serve_once_reloaded, args=(name,)) for name in "ab"]
    for child in children:
        child.start()
    with context.Pool(2) as pool:  # Leaving it ends the workers by SIGTERM.
        os.replace("newer.json", "thresholds.json")  # noqa: PTH105
        pool.map(serve_once_reloaded, "cd")
    for child in children:
        child.join()
