"""Long waits show progress at a terminal and nowhere else, and Ctrl-C ends them cleanly."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from bayesnet.interrupts import heeding_ctrl_c
from bayesnet.progress import track, waiting

ENDLESS = """
parameters:
  a: Normal(0, 1)
decisions:
  go: [0, 1]
submodels:
  slow: {python: "slow.py:slow", inputs: [a]}
losses:
  cost: go * slow
"""


@pytest.fixture(autouse=True)
def _as_in_the_foreground():
    """A background job ignores Ctrl-C, and so would its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupted(folder, arguments, once_shown):
    """The exit code and all that the terminal got, with Ctrl-C pressed once it has shown some words."""
    screen, terminal = pty.openpty()
    environment, output = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stderr=terminal) as child:
        os.close(terminal)
        with suppress(OSError):
            while once_shown.encode() not in output:
                output += os.read(screen, 4_096)
            child.send_signal(signal.SIGINT)
            while piece := os.read(screen, 4_096):
                output += piece
    os.close(screen)
    return child.returncode, output.decode()


def test_a_step_that_reports_nothing_still_shows_and_stops(load, tmp_path):
    load(ENDLESS, slow_py="import time\ndef slow(a):\n    time.sleep(60)")
    code, shown = interrupted(tmp_path, ["-m", "bayesnet", "run", "spec.yaml", "--out", "out"], "Simulating")
    assert (code, "Stopped." in shown, "Traceback" in shown) == (130, True, False)
    assert not [*(tmp_path / "out").iterdir()]


def test_progress_shows_a_users_text_as_it_is(tmp_path):
    script = "import time, bayesnet.progress as p\nfor _ in p.track(range(600), 'level[red]'): time.sleep(0.1)"
    assert "level[red]" in interrupted(tmp_path, ["-c", script], "%")[1]


@pytest.mark.parametrize(("shown", "is_terminal"), [(True, "0"), (False, "1")])
def test_a_log_gets_no_progress_and_nor_does_a_caller_who_declines_it(capsys, monkeypatch, shown, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    with waiting("Calibrating", shown=shown):
        for _ in track(range(9), "Stepping"):
            time.sleep(0.1)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("swallowed", [KeyboardInterrupt, BaseException])
def test_a_library_cannot_swallow_ctrl_c(swallowed):
    with pytest.raises(KeyboardInterrupt), heeding_ctrl_c(), suppress(swallowed):
        signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_in_a_finaliser_still_stops_the_work(capsys):
    class Finalised:
        def __del__(self):
            try:
                signal.raise_signal(signal.SIGINT)
            finally:
                sys.excepthook(*sys.exc_info())  # as Cython does

    def work():
        Finalised()
        for _ in range(1_000):
            time.sleep(0.01)
        print("done")

    with pytest.raises(KeyboardInterrupt), heeding_ctrl_c():
        work()
    assert capsys.readouterr() == ("", "")
