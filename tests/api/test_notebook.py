import nbclient
import nbformat

from tests.helpers import ROOT


def test_the_example_notebook_runs_and_draws(tmp_path):
    notebook = nbformat.read(ROOT / "docs/examples/tour.ipynb", as_version=4)
    shown = []
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    process_message = client.process_message

    def record(message, *arguments):
        shown.append(message["content"].get("data", {}).get("text/html", ""))
        return process_message(message, *arguments)

    client.process_message = record
    client.execute()
    for text in ("<progress", "/9 done", "Against the baseline", 'class="dataframe"', "data:image/png"):
        assert any(text in page for page in shown), text
