"""A service that scores JSON records with a saved model.

pip install fastapi uvicorn
RTREE_MODEL=credit.rtree uvicorn service:app --app-dir examples
curl localhost:8000/predict --json '{"Income": 120, "Home": "rent", "Job": null}'
"""

import json
import os
from typing import Any

import rtree
from fastapi import FastAPI, HTTPException, Request

# Loaded on import, so that a bad file stops the service before it takes a request.
predictor = rtree.Predictor.load(os.environ["RTREE_MODEL"])
app = FastAPI(title="rtree scoring")


@app.get("/model")
async def describe() -> dict[str, Any]:
    """The keys that a record needs, and the order of the probabilities."""
    return {"features": predictor.feature_names, "classes": predictor.classes}


# `async`, because a prediction takes far less time than a hand-over to a worker thread.
@app.post("/predict")
async def predict(request: Request) -> dict[str, Any]:
    """Scores one record: an object by column name, or an array in column order. null is a missing value."""
    try:
        record = json.loads(await request.body())
    except (RecursionError, ValueError) as error:
        raise HTTPException(422, f"The body is not JSON: {error}") from None
    try:
        answer = {"prediction": predictor.predict_one(record)}
        if predictor.classes is not None:
            answer["probabilities"] = predictor.predict_proba_one(record)
    except (TypeError, ValueError) as error:  # the predictor's message names the column and the value
        raise HTTPException(422, str(error)) from None
    return answer
