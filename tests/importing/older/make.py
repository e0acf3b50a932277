"""Writes small models of made-up rows, and their predictions. Run it with older LightGBM and XGBoost."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost

FOLDER = Path(__file__).parent


def main():
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 6, 300)
    X = pd.DataFrame(
        {"size": rng.normal(size=300).round(1), "kind": pd.Categorical.from_codes(codes, list("fedcba"))}
    )
    y = np.digitize(X["size"] + codes % 3 + rng.normal(0, 0.3, 300), [0.5, 1.5])
    X.loc[::7, "size"] = np.nan
    kept = X[:30]

    def keep(name, rows, shares):
        rows = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
        (FOLDER / f"{name}.expected").write_text(json.dumps({"rows": rows, "shares": shares.tolist()}) + "\n")

    name = f"lightgbm-{lightgbm.__version__}"
    model = lightgbm.LGBMClassifier(n_estimators=2, num_leaves=5, min_data_per_group=5).fit(X, y)
    model.booster_.save_model(FOLDER / f"{name}.txt")
    keep(name, kept, model.predict_proba(kept))

    name = f"xgboost-{xgboost.__version__}"
    model = xgboost.XGBClassifier(
        n_estimators=2, max_depth=2, booster="dart", one_drop=1, enable_categorical=True
    )
    model.fit(X, y)
    for suffix in ("json", "ubj"):
        model.save_model(FOLDER / f"{name}.{suffix}")
    # Before 3.1 the file has no labels, so the model takes codes.
    keep(name, kept.assign(kind=kept.kind.cat.codes.replace(-1, np.nan)), model.predict_proba(kept))


if __name__ == "__main__":
    main()
