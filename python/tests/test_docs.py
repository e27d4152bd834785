import doctest
import re

import nbclient
import nbformat
import pytest
from conftest import ROOT

import millpond


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_pages_examples_give_what_it_shows(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page, page, 0)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted and not results.failed


def test_the_packages_own_example_gives_what_it_shows():
    results = doctest.testmod(millpond)
    assert results.attempted and not results.failed


def test_the_notebook_runs_with_no_warning_and_draws_its_charts():
    folder = ROOT / "python/examples"
    notebook = nbformat.read(folder / "flights.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if "ProblemWarning" in output.get("text", "")]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
