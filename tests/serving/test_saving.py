"""`save`, `to_svg` and `to_html` leave all of the old file or all of the new one."""

import errno
import os
import signal
import stat
import tempfile
from pathlib import Path

import pytest
import rtree
from support import run_python, table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")
root_only = pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
every_writer = pytest.mark.parametrize("method", ["save", "to_svg", "to_html"])


@pytest.fixture(scope="module")
def model():
    return rtree.DecisionTreeClassifier().fit(*table())


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "model.rtree"
    path.write_bytes(b"earlier")
    return path


def assert_untouched(earlier):
    assert earlier.read_bytes() == b"earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_save_replaces_the_file_and_leaves_no_other(model, earlier, monkeypatch):
    monkeypatch.chdir(earlier.parent)
    for path in (earlier, earlier.name):
        earlier.write_bytes(b"earlier")
        model.save(path)
        assert earlier.read_bytes() == model.to_bytes()
        assert list(earlier.parent.iterdir()) == [earlier]


@every_writer
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()], ids=repr)
def test_a_failure_at_a_late_step_keeps_the_earlier_file(model, earlier, monkeypatch, step, error, method):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(os, step, fail)
        getattr(model, method)(earlier)
    assert_untouched(earlier)


# Passing the size limit sends SIGXFSZ in the middle of the write. Ignored, it is a full disk. By default
# it ends the process at once, as a kill does.
SAVE_PAST_A_LIMIT = """
    import os, resource, signal, sys
    sys.modules["sklearn"] = None  # only to start sooner
    import rtree

    model = rtree.DecisionTreeClassifier().fit([[n] for n in range(200)], [n % 2 for n in range(200)])
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    else:
        signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            getattr(model, sys.argv[3])(sys.argv[1])
        except OSError as error:
            os._exit(error.errno if error.filename == sys.argv[1] else 1)
"""


@posix_only
@every_writer
def test_a_full_disk_keeps_the_earlier_file(earlier, method):
    assert int(run_python(SAVE_PAST_A_LIMIT, earlier, "SIG_IGN", method)) == errno.EFBIG
    assert_untouched(earlier)


@posix_only
def test_a_kill_in_the_middle_of_the_write_keeps_the_earlier_file(model, earlier):
    assert int(run_python(SAVE_PAST_A_LIMIT, earlier, "SIG_DFL", "save")) == -signal.SIGXFSZ
    assert earlier.read_bytes() == b"earlier"
    model.save(earlier)  # the draft that was left is not in the way
    assert earlier.read_bytes() == model.to_bytes()


def test_a_model_that_is_refused_keeps_the_earlier_file(earlier):
    with pytest.raises(TypeError):
        rtree.DecisionTreeClassifier().fit([[0], [1]], [b"a", b"b"]).save(earlier)
    assert_untouched(earlier)


def test_an_error_names_the_path_that_was_given(model, tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "absent" / "model.rtree", tmp_path / "folder"):
        with pytest.raises(OSError) as caught:
            model.save(path)
        assert caught.value.filename == str(path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "folder"]


@posix_only
def test_a_link_and_the_permissions_stay(model, earlier):
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    earlier.chmod(0o640)
    model.save(link)
    assert link.is_symlink()
    assert (earlier.read_bytes(), stat.S_IMODE(earlier.stat().st_mode)) == (model.to_bytes(), 0o640)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    model, pipe = rtree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        model.save(pipe)
        assert reader.read() == model.to_bytes()
    assert pipe.is_fifo()


@root_only
@every_writer
def test_the_owner_and_the_mode_stay(model, earlier, method):
    os.chown(earlier, 1234, 5678)
    earlier.chmod(0o2750)
    getattr(model, method)(earlier)
    new = earlier.stat()
    assert (new.st_uid, new.st_gid, stat.S_IMODE(new.st_mode)) == (1234, 5678, 0o2750)
    assert earlier.read_bytes() != b"earlier"


@every_writer
def test_a_read_only_file_is_refused(model, earlier, method):
    earlier.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only") as caught:
        getattr(model, method)(earlier)
    assert caught.value.filename == str(earlier)
    assert_untouched(earlier)


SAVE_AS_ANOTHER_USER = """
    import os, sys
    sys.modules["sklearn"] = None  # only to start sooner
    import rtree

    model = rtree.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    model.to_bytes(), model.to_svg()  # imports what it needs while it may
    os.setgroups([5678])
    os.setgid(4321)
    os.setuid(4321)
    try:
        getattr(model, sys.argv[2])(sys.argv[1])
    except PermissionError:
        print("refused")
"""


@root_only
@pytest.mark.parametrize(("mode", "outcome"), [(0o664, ""), (0o644, "refused")])
def test_another_user_needs_permission_and_keeps_the_group(mode, outcome):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        os.chmod(folder, 0o777)
        path = Path(folder, "model.rtree")
        path.write_bytes(b"earlier")
        os.chown(path, 1234, 5678)
        path.chmod(mode)
        assert run_python(SAVE_AS_ANOTHER_USER, path, "save").strip() == outcome
        assert (path.read_bytes() == b"earlier") == bool(outcome)
        assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (5678, mode)


@root_only
@pytest.mark.parametrize(("method", "outcome"), [("to_svg", ""), ("save", "refused")])
def test_only_a_picture_is_overwritten_in_a_folder_that_takes_no_draft(method, outcome):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        path = Path(folder, "file")
        path.write_bytes(b"earlier")
        path.chmod(0o666)
        assert run_python(SAVE_AS_ANOTHER_USER, path, method) == outcome
        assert (path.read_bytes() == b"earlier") == bool(outcome)
