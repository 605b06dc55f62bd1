from pathlib import Path

import pytest
from playwright.sync_api import expect
from workbench_server import download_rows, download_text, open_page

import phonlang
from phonlang.web.feature_grids import HEADING, GridSource, find_class, load_feature_grid

TABLE = [
    ["segment", "voice", "labial", "nasal"],
    ["p", "-", "+", "-"],
    ["b", "+", "+", "-"],
    ["t", "-", "-", "-"],
    ["d", "+", "-", "-"],
    ["<i>", "+", "-", "-"],
    ["m", "+", "+", "x"],
]

pytestmark = pytest.mark.usefixtures("working_directory")


def write_table(rows):
    Path("table.csv").write_text("\n".join(map(",".join, rows)), "utf-8")
    return "table.csv"


def map_positions(source):
    return {finding.rule: set(finding.positions) for finding in load_feature_grid(source).findings}


@pytest.mark.parametrize("is_transposed", [False, True])
def test_findings_are_located_in_a_table_with_errors(is_transposed):
    name = write_table(zip(*TABLE, strict=True) if is_transposed else TABLE)
    positions = map_positions(GridSource(name, segments_in="columns" if is_transposed else "rows"))
    assert positions["unknown-value"] == {(5, 2)}
    assert positions["same-features"] == {(3, HEADING), (4, HEADING)}


def test_finding_about_features_of_a_draft_is_on_their_columns():
    draft = "features { p [-voice -nasal -round], b [+voice -nasal -round] }\nclass A = [+vioce]"
    positions = map_positions(GridSource("new.phon", draft))
    assert positions["constant-feature"] == {(HEADING, 1), (HEADING, 2)}
    assert positions["unknown-name"] == set()


def test_unreadable_table_has_an_error_and_no_rows():
    grid = load_feature_grid(GridSource(write_table([])))
    assert (grid.segments, [finding.level for finding in grid.findings]) == ([], ["error"])


def test_segment_with_the_name_of_a_class_can_be_selected():
    draft = "features { N [+nasal -voice], m [+nasal +voice], t͡ʃʰ [-nasal] }\nclass N = [+nasal]"
    source = GridSource("new.phon", draft)
    grid = load_feature_grid(source)
    assert find_class(source, " ".join(grid.query_names[::2])).selected == ["N", "t͡ʃʰ"]


def test_grid_is_read_again_after_the_file_changes():
    source = GridSource(write_table(TABLE[:3]))
    load_feature_grid(source)
    write_table(TABLE[:5])
    load_feature_grid(source)
    assert find_class(source, "[+voice]").members == ["b", "d"]


def test_select_classes_and_download_findings(page, server):
    language = phonlang.load("quechua")
    open_page(page, server, "features")
    page.get_by_role("button", name="Try Quechua").click()
    rows = page.locator(".feature-grid tbody tr")
    selected = page.locator(".feature-grid [aria-selected=true] th")
    expect(rows.locator("th")).to_have_text(language.features()["segment"])
    assert page.locator(".feature-grid [tabindex='0']").count() == 1

    rows.first.focus()
    for key in ("Space", "ArrowDown", "ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    segments = language.features()["segment"][:4:3]
    (expected,) = language.classes(segments)
    expect(selected).to_have_text(segments)
    expect(page.locator(".matrix")).to_have_text(expected["matrix"])
    added = [name for name in expected["segments"].split() if name not in segments]
    expect(page.locator(".feature-grid .added th")).to_have_text(added)

    page.get_by_role("textbox", name="Segments or a matrix").fill("+nasal")
    nasals = language.classes("[+nasal]")[0]["segments"].split()
    expect(selected).to_have_text(nasals)
    page.reload()
    expect(selected).to_have_text(nasals)
    assert download_text(page, "CSV").split() == language.features().format_rows("csv").split()

    page.locator("input[type=file]").set_input_files(write_table(TABLE))
    expect(page.locator(".feature-grid td.error")).to_have_text("x")
    expect(page.locator(".feature-grid th.warning")).to_have_text(["d", "<i>"])
    findings = phonlang.check("table.csv")
    assert [row["message"] for row in download_rows(page, 1)] == findings["message"]
    assert "tabular" in download_text(page, "LaTeX", 1)
    page.get_by_role("button", name="Show in the grid").first.click()
    expect(rows.last).to_be_focused()
