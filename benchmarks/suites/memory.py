"""Peak memory of the fit suite's fits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..contenders import RTREE, lineup
from ..options import Options
from ..peak import MEASURABLE, UNMEASURED_NOTE, peak_bytes
from ..report import Row, figure, progress, table
from ..trial import HALVED_NOTE, Trial
from ..workloads import Workload, continuous, diamonds, fashion, flights

WORKLOADS = (diamonds, flights, continuous, fashion)

# Growing these in full would add minutes of scikit-learn to the run.
SLOW_FOR_PEERS = ("continuous", "fashion")

CAP_NOTE = (
    "The cap is 4x the table's size as float32, plus 64 bytes a row, plus the model at 36 bytes a node, 48 "
    "a split and 8 a value."
)


def run(workloads: Sequence[Workload], options: Options) -> Iterator[str]:
    yield "### Peak memory of a fit above its input, MB"
    if not MEASURABLE:
        yield UNMEASURED_NOTE
        return
    cases = [_trials(data, depth, options) for data in workloads for depth in (8, None)]
    yield table([_row(trials) for trials in cases], labels=1)
    yield CAP_NOTE
    if any(trial.halved for trials in cases for trial in trials):
        yield HALVED_NOTE


def _trials(data: Workload, depth: int | None, options: Options) -> list[Trial]:
    if depth is None and data.name in SLOW_FOR_PEERS:
        options = replace(options, peers=False)
    return [Trial(contender, data, depth) for contender in lineup(options, boosters=depth is not None)]


def _row(trials: Sequence[Trial]) -> Row:
    progress(f"memory: {trials[0].case}")
    row = {"Case": trials[0].case, "Input": figure(trials[0].data.X.nbytes / 1e6)}
    for trial in trials:
        if trial.contender is RTREE:  # The first, so that the cap stands beside both of our figures.
            row["rtree's cap"] = figure(_cap_bytes(trial) / 1e6)
        row[trial.contender.name] = figure(peak_bytes(trial) / 1e6) + (" †" if trial.halved else "")
    return row


def _cap_bytes(trial: Trial) -> int:
    n_rows, n_columns = trial.data.X.shape
    tree = trial.fit().tree_
    model = 36 * tree.node_count + 48 * (tree.node_count - tree.n_leaves) + 8 * tree.value.size
    return 4 * (4 * n_rows * n_columns) + 64 * n_rows + model
