"""The manual's links lead somewhere, and its plot shows its table."""

import re

from support.paths import ROOT
from support.process import run


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    links = [
        (page, file, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert links
    broken = []
    for page, file, anchor in links:
        target = page.parent / (file or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_plot_of_leads_is_up_to_date():
    assert run([ROOT / "scripts/plot_leads.py"]).stdout == (ROOT / "docs/leads.svg").read_text()
