"""Made-up ids only ever get 404, so two of three requests name something that exists."""

import itertools
import json
import os

import schemathesis

KNOWN = json.loads(os.environ["KNOWN"])
turns = itertools.count()


@schemathesis.hook
def before_call(_context, case, _kwargs):
    turn = next(turns)
    body = case.body if isinstance(case.body, dict) else {}
    if body.get("waitSeconds") in range(21):
        body["waitSeconds"] = 0
    if turn % 3 == 0:
        return
    for given in (case.path_parameters or {}, case.query or {}, body):
        for name in sorted(KNOWN.keys() & given.keys()):
            given[name] = KNOWN[name][turn // 3 % len(KNOWN[name])]


@schemathesis.hook
def after_call(_context, case, response):
    with open(os.environ["ANSWERS"], "a") as answers:
        print(response.status_code, case.operation.label, file=answers)
