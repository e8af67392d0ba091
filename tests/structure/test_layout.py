"""Each folder's listing fits on a screen."""

from support.paths import ROOT

MOST_ENTRIES = 32
TREES = "api bench cmake docs examples packaging scripts src tests tools".split()


def crowded(tree):
    """The number of entries of each folder at or below `tree` that has too many."""
    folders = [path for path in [tree, *tree.rglob("*")] if path.is_dir()]
    listings = {
        folder: [entry for entry in folder.glob("[!.]*") if entry.name != "__pycache__"]
        for folder in folders
        if folder.name != "__pycache__"
    }
    return {folder: len(found) for folder, found in listings.items() if len(found) > MOST_ENTRIES}


def test_no_folder_is_crowded():
    for name in TREES:
        assert (ROOT / name).is_dir()
        assert crowded(ROOT / name) == {}


def test_a_crowded_folder_is_found_at_any_depth(tmp_path):
    folder = tmp_path / "engine/rails"
    folder.mkdir(parents=True)
    for number in range(MOST_ENTRIES):
        (folder / f"{number}.cpp").touch()
    assert crowded(tmp_path) == {}
    (folder / "more").mkdir()
    assert crowded(tmp_path) == {folder: MOST_ENTRIES + 1}
