"""`save` leaves all of the old file or all of the new one."""

import errno
import os
import signal
import stat

import pytest
import rtree
from support import run_python, table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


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


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()], ids=repr)
def test_a_failure_at_a_late_step_keeps_the_earlier_file(model, earlier, monkeypatch, step, error):
    def fail(*_):
        raise error

    with monkeypatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(os, step, fail)
        model.save(earlier)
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
            model.save(sys.argv[1])
        except OSError as error:
            os._exit(error.errno if error.filename == sys.argv[1] else 1)
"""


@posix_only
def test_a_full_disk_keeps_the_earlier_file(earlier):
    assert int(run_python(SAVE_PAST_A_LIMIT, earlier, "SIG_IGN")) == errno.EFBIG
    assert_untouched(earlier)


@posix_only
def test_a_kill_in_the_middle_of_the_write_keeps_the_earlier_file(model, earlier):
    assert int(run_python(SAVE_PAST_A_LIMIT, earlier, "SIG_DFL")) == -signal.SIGXFSZ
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
