"""A service that scores JSON records with a saved model.

pip install fastapi uvicorn
RTREE_MODEL=credit.rtree uvicorn service:app --app-dir examples
curl localhost:8000/predict --json '{"Income": 120, "Home": "rent", "Applied": "2024-05-01"}'
curl localhost:8000/predict?reasons=3 --json '{"Income": 120, "Home": "rent"}'
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import rtree_learn as rtree
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

# Loaded on import, so that a bad file stops the service before any request, and forked workers share it.
predictor = rtree.Predictor.load(os.environ["RTREE_MODEL"], absent="missing", parse_dates=True)
has_classes = predictor.classes is not None
app = FastAPI(title="rtree scoring")


@app.get("/model")
async def describe() -> dict[str, Any]:
    """What a record holds, the order of the probabilities, and whatever was saved with the model."""
    return {
        "features": predictor.feature_names,
        "schema": predictor.json_schema(),
        "classes": predictor.classes,
        "metadata": predictor.metadata,
    }


# `async`, because a prediction takes far less time than a hand-over to a worker thread.
@app.post("/predict")
async def predict(request: Request, reasons: Annotated[int, Query(ge=0)] = 0) -> dict[str, Any]:
    """Scores one record: an object by column name, or an array in column order. null or no key is missing.

    `reasons` asks for that many of the columns that moved the prediction most, with their SHAP values.
    """
    record = await read_json(request)
    with bad_input_as_422():
        answer = {"prediction": predictor.predict_one(record)}
        if has_classes:
            answer["probabilities"] = predictor.predict_proba_one(record)
        if reasons:
            answer["reasons"] = rank_reasons(record, answer["prediction"])[:reasons]
    return answer


def rank_reasons(record: Any, prediction: Any) -> list[dict[str, Any]]:
    """A positive contribution is towards the predicted class, or towards a larger number."""
    values = predictor.shap_values_one(record)
    if values.ndim > 1:
        values = values[:, predictor.classes.index(prediction)]
    elif has_classes and prediction == predictor.classes[0]:  # boosting's one score is the second class's
        values = -values
    ranked = sorted(zip(predictor.feature_names, values.tolist(), strict=True), key=lambda it: -abs(it[1]))
    return [{"feature": name, "contribution": value} for name, value in ranked if value]


@app.post("/predict_batch")
async def predict_batch(request: Request) -> dict[str, Any]:
    """Scores an array of records, on another thread, so that a large one holds up no other request."""
    records = await read_json(request)
    if not isinstance(records, list):
        raise HTTPException(422, "The body must be an array of records.")
    with bad_input_as_422():
        answer = {"predictions": (await run_in_threadpool(predictor.predict, records)).tolist()}
        if has_classes:
            answer["probabilities"] = (await run_in_threadpool(predictor.predict_proba, records)).tolist()
    return answer


async def read_json(request: Request) -> Any:
    try:
        return json.loads(await request.body())
    except (RecursionError, ValueError) as error:
        raise HTTPException(422, f"The body is not JSON: {error}") from None


@contextmanager
def bad_input_as_422() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:  # the predictor's message names the column and the value
        raise HTTPException(422, str(error)) from None
