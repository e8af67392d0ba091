"""docs/troubleshooting.md ends with the catalogue of findings."""

from support.paths import ROOT
from support.process import run


def test_the_manual_has_the_catalogue_as_it_is(build):
    catalogue = run([build / "bin/railmpi", "doctor", "--catalogue"]).stdout
    assert "| `rail-unreachable` | Both ports are up" in catalogue
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert page[page.index("## Findings"):] == catalogue, "run scripts/troubleshooting.sh"
