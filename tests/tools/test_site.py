"""The site builder, on a two-page book with the real tools and settings."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from bs4 import BeautifulSoup

import flatlib
from tools import api, pages, vendor
from tools.book import main
from tools.chapters import ROOT, BookError

CHAPTER = """# %% [markdown]
# (top)=
# # Title

# %% tags=["parameters"]
n = 2

# %% tags=["hide-input"]
import math

# %% tags=["hide-input"]
from IPython.display import Markdown

# %% tags=["remove-input"]
Markdown(f"Computed: $x^{n}$, [the top](#top) and {{cite:t}}`dinh2017`.")

# %% tags=["solution"]
n + 1
"""
TOC = "format: jb-book\nroot: chapters/index\nparts: [{caption: Part, chapters: [{file: chapters/references}]}]\n"


@pytest.fixture
def book(tmp_path):
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    (tmp_path / "_toc.yml").write_text(TOC)
    (tmp_path / "chapters").mkdir()
    shutil.copy(ROOT / "chapters" / "references.bib", tmp_path / "chapters")
    (tmp_path / "chapters" / "references.md").write_text("# References\n\n```{bibliography}\n```\n")
    (tmp_path / "chapters" / "index.py").write_text(CHAPTER)
    return tmp_path


def build_without_npm_or_git(book, repository=""):
    environment = {**os.environ, "PATH": "", "BOOK_REPOSITORY": repository}
    command = [sys.executable, "-m", "tools.book", "build"]
    done = subprocess.run(command, cwd=book, env=environment, capture_output=True, text=True)
    return done, BeautifulSoup((book / "_build/html/chapters/index.html").read_text(encoding="utf-8"), "html.parser")


@pytest.mark.slow
def test_a_build_without_npm_says_so_and_renders_computed_myst(book):
    done, page = build_without_npm_or_git(book, "https://github.com/owner/name")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Running index") == 1
    assert "npm was not found" in done.stderr
    assert page.select_one(f'script[src^="{vendor.CDN}/mathjax@"]')
    computed = page.select_one(".cell_output p")
    assert computed.select_one(".math").text == r"\(x^2\)"
    assert [link["href"].partition("#")[0] for link in computed.select("a")] == ["", "references.html"]
    assert [fold.pre.text.count("import") for fold in page.select(".tag_hide-input")] == [2]
    assert "Show the solution" in page.select_one(".flat-solution summary").text
    binder = "https://mybinder.org/v2/gh/owner/name/HEAD?urlpath=lab/tree/chapters/index.py"
    assert page.select_one(f'a[href="{binder}"]')
    download = (book / "_build/html/_sources/chapters/index.ipynb").read_text(encoding="utf-8")
    assert "pip install git+https://github.com/owner/name" in download


@pytest.mark.slow
def test_a_broken_link_fails_the_build_and_no_repository_means_no_binder_button(book):
    (book / "chapters" / "index.py").write_text(CHAPTER + "\n# %% [markdown]\n# [Nowhere](nowhere.py)\n")
    done, page = build_without_npm_or_git(book)
    assert done.returncode == 1
    assert "nowhere" in done.stderr
    assert not page.select("a[href*=nowhere]")
    assert "binder" not in str(page).lower()


@pytest.mark.slow
def test_a_slow_first_search_for_fonts_does_not_fail_a_chapter(book):
    (book / "chapters" / "index.py").write_text(CHAPTER + "\n# %%\nimport matplotlib.font_manager\n")
    (book / "fc-list").write_text(f"#!/bin/sh\n{shutil.which('sleep')} 6\n")  # Matplotlib speaks up after 5 seconds
    (book / "fc-list").chmod(0o755)
    environment = {**os.environ, "PATH": str(book), "MPLCONFIGDIR": str(book / "matplotlib")}
    command = [sys.executable, "-m", "tools.book", "run", "index"]
    done = subprocess.run(command, cwd=book, env=environment, capture_output=True, text=True)
    assert "building the font cache" in done.stderr
    assert done.returncode == 0, done.stderr


def test_a_bad_cpu_limit_stops_the_build_without_a_traceback(monkeypatch):
    monkeypatch.setenv("CPU_LIMIT", "many")
    with pytest.raises(SystemExit, match="error: CPU_LIMIT"):
        main(["run", "absent"])


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("git@github.com:owner/name.git", "https://github.com/owner/name"),
        ("https://user:secret@github.com/owner/my.book/", "https://github.com/owner/my.book"),
        ("ssh://git@gitlab.com:22/owner/name.git", "https://gitlab.com/owner/name"),
        ("https://example.org/owner/name.git", None),
        ("/srv/git/name.git", None),
    ],
)
def test_the_repository_comes_from_the_git_remote(tmp_path, monkeypatch, remote, address):
    monkeypatch.delenv("BOOK_REPOSITORY", raising=False)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    assert pages.repository(tmp_path) is None
    subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", remote], check=True)
    assert pages.repository(tmp_path) == address


def test_a_repository_setting_that_binder_cannot_open_is_refused(monkeypatch):
    monkeypatch.setenv("BOOK_REPOSITORY", "name")
    with pytest.raises(BookError, match="BOOK_REPOSITORY"):
        pages.repository()


@pytest.mark.parametrize(
    ("chosen", "workflow", "address"),
    [
        ("", "", None),
        ("https://example.org/book", "Owner/name", "https://example.org/book/"),
        ("", "Owner/name", "https://owner.github.io/name/"),
        ("", "Owner/Owner.github.io", "https://owner.github.io/"),
    ],
)
def test_the_sites_address_is_set_or_comes_from_the_workflow(monkeypatch, chosen, workflow, address):
    monkeypatch.setenv("BOOK_URL", chosen)
    monkeypatch.setenv("GITHUB_REPOSITORY", workflow)
    assert pages.published() == address


def test_a_site_address_that_is_not_on_the_web_is_refused(monkeypatch):
    monkeypatch.setenv("BOOK_URL", "example.org/book")
    with pytest.raises(BookError, match="BOOK_URL"):
        pages.published()


def test_a_failed_fetch_leaves_no_scripts_behind(tmp_path, monkeypatch):
    (tmp_path / "npm").write_text("#!/bin/sh\necho refused >&2; exit 1\n")
    (tmp_path / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BookError, match="(?s)requirejs.*refused"):
        vendor.fetch(tmp_path / "cache")
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


@pytest.fixture
def fetch_files(tmp_path, monkeypatch):
    """Fetch one package that holds the named files and a link, from a stand-in for npm."""

    def fetch(*names):
        with tarfile.open(tmp_path / "one.tgz", "w:gz") as archive:
            for name in names:
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(name)
                archive.addfile(member, io.BytesIO(name.encode()))
            link = tarfile.TarInfo("package/dist/link")
            link.type = tarfile.SYMTYPE
            link.linkname = "../LICENSE"
            archive.addfile(link)
        (tmp_path / "npm").write_text(f"#!/bin/sh\necho {tmp_path / 'one.tgz'}\n")
        (tmp_path / "npm").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(vendor, "PACKAGES", {"one": ("1.0", ["dist/*"])})
        return vendor.fetch(tmp_path / "cache") / "vendor" / "one"

    return fetch


def test_a_fetch_keeps_the_wanted_files_and_the_licence(fetch_files):
    folder = fetch_files("dist/fonts/a.woff", "LICENSE", "index.js")
    kept = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert kept == {"dist/fonts/a.woff": "dist/fonts/a.woff", "LICENSE": "LICENSE"}


def test_a_package_cannot_write_outside_its_folder(fetch_files):
    with pytest.raises(BookError, match="outside its folder"):
        fetch_files("dist/../../other.js")


def test_the_api_page_lists_every_public_name_with_a_docstring():
    names = api.public_names()
    assert {"flatlib.score_bank", "flatlib.data.split", "flatlib.networks.train_cohort"} <= names.keys()
    assert "flatlib.Measures" in names
    assert not [name for name, value in names.items() if not value.__doc__]
    text = api.reference()
    assert not [name for name in flatlib.__all__ if f":: flatlib.{name}" not in text]
