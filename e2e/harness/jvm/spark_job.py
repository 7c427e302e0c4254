"""Counts words with a shuffle, pauses until a file exists, and reports where the executors ran.

With a second argument it also measures how many cores an executor gets when it asks for two.
"""

import json
import os
import subprocess
import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext

with SparkContext(appName="word-count") as spark:

    def spin(_: object) -> list[float]:
        loop = "import time\nend = time.time() + 3\nwhile time.time() < end: pass"
        start = os.times()
        for child in [subprocess.Popen([sys.executable, "-c", loop]) for _ in range(2)]:
            child.wait()
        end = os.times()
        used = end.children_user + end.children_system - start.children_user - start.children_system
        return [used / (end.elapsed - start.elapsed)]

    words = spark.parallelize(["soft", "strict", "soft"] * 1000, 4)
    places = words.mapPartitions(lambda _: [Path("/proc/self/cgroup").read_text() + os.environ["CONTAINER_ID"]])
    before = places.first()
    cores = words.mapPartitions(spin).first() if sys.argv[2:] else 0
    print("paused", flush=True)
    while not Path(sys.argv[1]).exists():
        time.sleep(0.1)
    counts = words.map(lambda word: (word, 1)).reduceByKey(add).collectAsMap()
    result = {"app": spark.applicationId, "counts": counts, "before": before, "after": places.first(), "cores": cores}
    print("result", json.dumps(result))
