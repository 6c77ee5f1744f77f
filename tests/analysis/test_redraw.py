import runpy
from pathlib import Path


def test_the_manuals_tables_are_what_the_records_give():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/redraw.py"))
    pages = "".join(page.read_text("utf-8") for page in script["PAGES"])
    assert {name for _, name, _ in script["MARKED"].findall(pages)} == set(script["TABLES"])
    assert script["with_tables"](pages).splitlines() == pages.splitlines(), "run `make docs`"
