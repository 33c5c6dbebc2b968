"""The textbook service with Vowpal Wabbit in place of UCB1: it predicts and stores the decision."""

import os
import random
import uuid

import redis
from flask import Flask, jsonify, request

from benchmarks.contextual_rivals import VW_SETTINGS, shared_line, workspace

ACTIONS = [f"|A a{arm}" for arm in range(10)]

app = Flask(__name__)
store, learner = redis.Redis.from_url(os.environ["REDIS_URL"]), workspace(VW_SETTINGS[0])


@app.post("/select")
def select():
    body, decision_id = request.get_json(), uuid.uuid4().hex
    line = shared_line(body["context"].values())
    chances = learner.predict([line, *ACTIONS])
    (arm,) = random.choices(range(len(ACTIONS)), chances)
    store.set(f"decision:{decision_id}", f"{arm} {chances[arm]} {line}", ex=604800)
    return jsonify(experiment=body["experiment"], arm=f"arm {arm}", decision_id=decision_id)


@app.get("/healthz")
def healthy():
    return ""
