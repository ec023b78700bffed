"""Progress bars in a real kernel, where they must appear while work goes on and leave nothing behind."""

import pytest
from jupyter_client.manager import start_new_kernel

import flatlib
from flatlib import page


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """Run code in one kernel, and give the kind and the plain text of each output and each update of one."""
    monkeypatch.setenv("FLATLIB_CACHE", str(tmp_path))
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    manager, client = start_new_kernel(startup_timeout=300)

    def run(code):
        messages = []
        assert client.execute_interactive(code, output_hook=messages.append)["content"]["status"] == "ok"
        kept = [each for each in messages if each["msg_type"] not in ("status", "execute_input")]
        return [(each["msg_type"], each["content"].get("data", {}).get("text/plain", "")) for each in kept]

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.mark.slow
def test_a_notebook_shows_one_bar_and_then_none(outputs):
    loop = outputs("import flatlib, time\nfor _ in flatlib.page.progress('ab', 'Letters'): time.sleep(0.2)")
    cohort = "_ = flatlib.cached_cohort('mnist', 2, paths=2)"
    for shown, words in [(loop, "Letters:  50%"), (outputs(cohort), "mnist, training: 100%")]:
        assert [kind for kind, _ in shown] == ["display_data"] + ["update_display_data"] * (len(shown) - 1)
        assert any(text.startswith(words) for _, text in shown)
        assert shown[-1][1] == ""
    assert outputs(cohort) == []


def test_a_loop_keeps_its_items(capsys):
    assert list(page.progress(iter("abc"), "Letters")) == ["a", "b", "c"]
    assert "Letters:   0%" in capsys.readouterr().err


def test_a_script_gets_its_cohort_in_silence(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FLATLIB_CACHE", str(tmp_path))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert len(flatlib.cached_cohort("mnist", 2, paths=2).table) == 2
    assert capsys.readouterr() == ("", "")
