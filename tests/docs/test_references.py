"""What the manual names exists: pages, headings, files, make targets, options and variables."""

import re
import subprocess

import pytest
from manual import PAGES, ROOT, blocks_of, prose_of

from trivet.cli._usage import COMMANDS, HELP

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def code_of(page):
    """The spans of code in the prose, and the commands."""
    shell = [block.text for block in blocks_of(page) if block.language in ("sh", "console")]
    lines = [line.removeprefix("$ ") for text in shell for line in text.splitlines()]
    return [*re.findall(r"`([^`]+)`", prose_of(page).replace("\n", " ")), *lines]


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in links_of(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@each_page
def test_files_exist(page):
    pattern = r"(?<![\w/.-])(?:src|tests|tools|bench|examples|python/trivet)/[\w./-]*"
    named = {path for code in code_of(page) for path in re.findall(pattern, code)}
    assert {path for path in named if not (ROOT / path).exists()} == set()


@each_page
def test_make_targets_exist(page):
    targets = re.findall(r"^([a-z][\w-]*):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"^make ([a-z][\w-]*)", "\n".join(code_of(page)), re.MULTILINE)
    assert {*named} - {*targets, "contiguous"} == set()  # that one is a rewrite's name


@each_page
def test_commands_and_their_options_exist(page):
    option = re.compile(r"--[a-z-]+")
    for code in code_of(page):
        if match := re.match(r"trivet ([a-z]+)((?: --[a-z-]+(?: [\w:]+(?= |$))?)*)", code):
            assert match[1] in COMMANDS, code
            assert {*option.findall(match[2])} <= {*option.findall(HELP)}, code


def test_variables_exist():
    folders = ["src", "python", "tests", "tools", "bench", "cmake", "CMakeLists.txt", "Makefile"]
    search = ["grep", "-rhoIE", r"TRIVET_[A-Z0-9_]+", *folders]
    known = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    named = {name for page in PAGES for name in re.findall(r"TRIVET_[A-Z0-9_]+", page.read_text())}
    assert {name for name in named - known if not name.endswith(("_LIBRARY", "_"))} == set()


@pytest.mark.parametrize("readme", sorted(ROOT.glob("README*.md")), ids=lambda page: page.name)
def test_a_readme_lists_every_page(readme):
    linked = {ROOT / path for path, _ in links_of(readme)}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_the_readmes_give_the_same_figures_and_commands():
    def facts(page):
        figures = re.findall(r"[\d.]+(?:x\b|%)", prose_of(page), re.ASCII)
        lines = [line for block in blocks_of(page) for line in block.text.splitlines()]
        return figures, [line.partition("#")[0].strip() for line in lines]

    assert facts(ROOT / "README.zh.md") == facts(ROOT / "README.md")
