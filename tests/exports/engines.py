"""The real engines that run the exports."""

import contextlib
import importlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

DIALECTS = ["sqlite", "postgresql", "duckdb"]
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0

# The SQL type of each kind of test column, where it is not "text".
TYPES = {
    **dict.fromkeys(["float64", "extreme", "float levels"], "float8"),
    **dict.fromkeys(["integer", "integer levels", "huge levels"], "bigint"),
    **dict.fromkeys(["boolean", "boolean levels"], "boolean"),
    **dict.fromkeys(["date", "date levels"], "date"),
    "float32": "float4",
    "datetime": "timestamp",
    "zoned": "timestamptz",
    "time": "time",
    "duration": "interval",
}


def absent(what):
    """A user may lack an engine, but CI must not pass without one."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI needs it.", pytrace=False)
    pytest.skip(f"{what} is not installed.")


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        absent(f"The Python package {name}")


def need_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or absent(f"The program {names[0]}")


@contextlib.contextmanager
def postgresql_server():
    """A connection to a throwaway server on loopback."""
    psycopg = need_module("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    binaries = Path(need_program("initdb", *map(str, debian))).resolve().parent
    user = "postgres" if IS_ROOT else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port, password = probe.getsockname()[1], os.urandom(16).hex()
        probe.close()
        Path(folder, "password").write_text(password)

        def run(program, *arguments):
            command = [binaries / program, "-D", "data", *arguments]
            done = subprocess.run(command, user=user, cwd=folder, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stderr

        run(
            "initdb", "-U", "tester", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N"
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c jit=off -c timezone=Asia/Kolkata"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        try:
            address = {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
            with psycopg.connect(**address, user="tester", password=password, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class Database:
    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.connection = connection

    @classmethod
    @contextlib.contextmanager
    def open(cls, dialect):
        if dialect == "postgresql":
            opened = postgresql_server()
        elif dialect == "duckdb":
            settings = {"threads": 1, "autoinstall_known_extensions": False}
            opened = need_module("duckdb").connect(config=settings)
        else:
            opened = contextlib.closing(sqlite3.connect(":memory:"))
        with opened as connection:
            yield cls(dialect, connection)

    def load(self, columns, kinds):
        """Fills the table t from lists of values by name. NaN stays NaN where the engine has it."""
        types = [TYPES.get(kinds[name], "text") for name in columns]
        declared = [
            '"' + name.replace('"', '""') + f'" {kind}' for name, kind in zip(columns, types, strict=True)
        ]
        rows = [(position, *row) for position, row in enumerate(zip(*columns.values(), strict=True))]
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TABLE t (position integer, {', '.join(declared)})")
        if self.dialect == "postgresql":
            with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.dialect == "duckdb":
            arrow = need_module("pyarrow")
            arrays = [arrow.array(values) for values in zip(*rows, strict=True)]
            self.connection.from_arrow(arrow.table(arrays, list(map(str, range(len(arrays)))))).insert_into(
                "t"
            )
        else:
            rows = [[str(value) if isinstance(value, date) else value for value in row] for row in rows]
            self.connection.executemany(f"INSERT INTO t VALUES (?{', ?' * len(columns)})", rows)

    def select(self, expression):
        return [
            row[0]
            for row in self.connection.execute(f"SELECT {expression} FROM t ORDER BY position").fetchall()
        ]


def compile_python(model):
    namespace = {}
    exec(model.to_python(), namespace)
    return namespace["predict"]


def run_onnx(onnx_model, columns, missing_text=""):
    """The outputs by name, for lists or arrays of values by column name."""
    need_module("onnx").checker.check_model(onnx_model, full_check=True)
    runtime = need_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(onnx_model.SerializeToString(), options, ["CPUExecutionProvider"])
    return run_session(session, onnx_model, columns, missing_text)


def run_onnx_reference(onnx_model, columns):
    return run_session(need_module("onnx.reference").ReferenceEvaluator(onnx_model), onnx_model, columns, "")


def run_session(session, onnx_model, columns, missing_text):
    feed = {}
    for each in onnx_model.graph.input:
        values = columns[each.name]
        if each.type.tensor_type.elem_type == need_module("onnx").TensorProto.STRING:
            feed[each.name] = np.array(
                [missing_text if value is None else str(value) for value in values], object
            )
        else:
            feed[each.name] = np.array(list(map(as_double, values)), np.float64)
    return dict(zip((each.name for each in onnx_model.graph.output), session.run(None, feed), strict=True))


def as_double(value):
    """Dates, times and durations count microseconds."""
    if isinstance(value, date):
        return pd.Timestamp(value).as_unit("us").asm8.astype(np.int64)
    if hasattr(value, "hour"):
        value = pd.Timedelta(value.isoformat())
    if hasattr(value, "days"):
        return value // pd.Timedelta(microseconds=1)
    return np.nan if value is None else value


def chromium_report(page, script, folder):
    """What `script`, the body of a function, returns when headless Chromium runs it on the page."""
    program = need_program("chromium", "chromium-browser", "google-chrome")
    runner = """<script>
        let result;
        try { result = (() => { %s })(); } catch (error) { result = String(error.stack); }
        const report = encodeURIComponent(JSON.stringify(result));
        document.documentElement.textContent = `REPORT${report}REPORT`;
    </script>"""
    path = folder / "page.html"
    path.write_text(page + runner.replace("%s", script), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--window-size=1400,900", f"--user-data-dir={folder / 'profile'}"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * IS_ROOT  # without which it refuses to run as root
    done = subprocess.run(
        [program, *flags, "--dump-dom", path.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.count("REPORT") == 2 and "${report}" not in done.stdout, done.stderr
    return json.loads(unquote(done.stdout.split("REPORT")[1]))
