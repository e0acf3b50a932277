"""examples/service.py under uvicorn, on loopback."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from one_row import LAYOUTS, fit, training_rows
from support import assert_mentions

EXAMPLES = Path(__file__).parents[2] / "examples"
RECORDS = training_rows("codes", True)[0][:20]
WHOLE = {"size": 1.0, "count": 2, "grade": 10, "constant": 1.0}


@contextlib.contextmanager
def service(path):
    """The port, or None if the service did not start, and what it logged until then."""
    arguments = ["--app-dir", EXAMPLES, "--host", "127.0.0.1", "--port", "0", "--no-access-log"]
    command = [sys.executable, "-m", "uvicorn", "service:app", *arguments]
    environment = {**os.environ, "RTREE_MODEL": str(path)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(90, process.kill)  # only against hangs
        watchdog.start()
        try:
            log, found = "", None
            while not found and (line := process.stderr.readline()):
                log += line
                found = re.search(r"http://127\.0\.0\.1:(\d+)", line)
            yield found and int(found[1]), log
        finally:
            watchdog.cancel()
            process.kill()


def ask(port, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.fixture(scope="module", params=["DecisionTreeClassifier", "DecisionTreeRegressor"])
def served(request, tmp_path_factory):
    model = fit((request.param, "subset", "surrogate"), "codes", max_depth=4, handle_unknown="error")
    path = tmp_path_factory.mktemp("service") / "model.rtree"
    model.save(path, metadata={"run": 7})
    with service(path) as (port, log):
        assert port, log
        yield model, port


def test_it_describes_the_model(served):
    model, port = served
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    schema = model.predictor(absent="missing").json_schema()
    described = {"features": LAYOUTS["codes"], "schema": schema, "classes": classes, "metadata": {"run": 7}}
    assert ask(port, "/model") == (200, described)


def test_it_scores_a_batch_in_which_keys_are_absent(served):
    model, port = served
    records = [record | {"grade": None} for record in RECORDS]
    expected = {"predictions": model.predict(records).tolist()}
    if hasattr(model, "classes_"):
        expected["probabilities"] = model.predict_proba(records).tolist()
    body = json.dumps(
        [{key: value for key, value in record.items() if value is not None} for record in records]
    )
    assert ask(port, "/predict_batch", body) == (200, expected)
    assert ask(port, "/predict_batch", "[]")[1]["predictions"] == []
    assert [ask(port, "/predict_batch", body)[0] for body in ("{}", '[{"size": "large"}]')] == [422, 422]


def test_it_scores_as_the_model_does(served):
    model, port = served
    for record in RECORDS:
        expected = {"prediction": model.predict([record])[0]}
        if hasattr(model, "classes_"):
            expected["probabilities"] = model.predict_proba([record])[0].tolist()
        for form in (record, list(record.values())):
            assert ask(port, "/predict", json.dumps(form)) == (200, expected)


def test_it_gives_reasons(served):
    model, port = served
    for record in RECORDS:
        largest = list(model.explain(record).contributions.items())[:2]
        expected = [{"feature": name, "contribution": value} for name, value in largest]
        assert ask(port, "/predict?reasons=2", json.dumps(record))[1]["reasons"] == expected
    assert ask(port, "/predict?reasons=-1", json.dumps(WHOLE))[0] == 422


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        (json.dumps(WHOLE | {"size": "large"}), ["size", "large"]),
        (json.dumps(WHOLE | {"size": "\ud800"}), ["size"]),
        (json.dumps(WHOLE | {"grade": 25}), ["grade", 25]),
        (json.dumps(WHOLE | {"count": {"a": [1]}}), ["count", "dict"]),
        ("[1, 2]", [2, 4]),
        ("7", ["row"]),
        ("{", ["JSON"]),
        (b"\xff", ["JSON"]),
    ],
    ids=ascii,
)
def test_a_bad_record_gets_422_and_the_reason(served, body, facts):
    status, answer = ask(served[1], "/predict", body)
    assert status == 422
    assert_mentions(answer["detail"], *facts)


def test_it_does_not_start_on_a_bad_file(tmp_path):
    (tmp_path / "model.rtree").write_bytes(b"")
    with service(tmp_path / "model.rtree") as (port, log):
        assert port is None
        assert "ModelFileError: The model file is empty" in log
