"""The two case studies of EMINDS's section VI, and the trajectory views, on the demo."""

import xml.etree.ElementTree as ElementTree
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from browser import browsing, serving, settled
from playwright.sync_api import expect

from topology_recovery.release.library import Library
from topology_recovery.topology.features import MEASURES, PAPER_MEASURES


@pytest.fixture(scope="module")
def url(demo):
    with serving(demo.folder) as address:
        yield address


@pytest.fixture
def page(url):
    with browsing(url) as opened:
        yield opened


@pytest.fixture(scope="module")
def table(demo):
    return Library.open(demo.folder).latest().table


def values(page, selector, attribute):
    return page.locator(selector).evaluate_all(
        "(all, name) => all.map((e) => e.getAttribute(name))", attribute
    )


def click(page, selector):
    page.locator(selector).first.dispatch_event("click")
    settled(page)


def slide(page, label, key):
    page.get_by_label(label).press(key)
    settled(page)


def stage_title(page, stage):
    return page.locator(f'[data-key="stage {stage}"]')


def test_case_one_from_common_transitions_to_what_follows_a_pattern(page, table):
    # He weighs the number of types by silhouette, similarity and sizes, and settles on five.
    page.locator('#proactive [data-k="5"]').hover()
    five = table("type_diagnostics", clustering="proactive", k=5).row(0, named=True)
    assert (
        f"silhouette {five['silhouette']:.2f}, similarity {five['similarity']:.2f}"
        in page.inner_text("#tooltip")
    )
    slide(page, "Number of proactive types", "ArrowLeft")
    assert values(page, "#proactive [data-value]", "data-value") == [
        "p1",
        "p2",
        "p3",
        "p4",
        "inactive",
    ]
    slide(page, "Number of proactive types", "ArrowRight")
    assert page.locator(".changed").count() == 0

    # The ten largest flows stand out, and every flow is the release's.
    recovery = (
        table("stages")
        .join(table("behavior_groups", group="recovery"), "user_id")
        .sort("first_window")
    )
    expected = Counter(
        f"{at}:{a} {at + 1}:{b}"
        for stages in recovery.group_by("user_id").agg("stage")["stage"]
        for at, (a, b) in enumerate(pairwise(stages))
    )
    drawn = dict(
        zip(
            values(page, ".flow", "data-flow"),
            map(float, values(page, ".flow", "stroke-width")),
            strict=True,
        )
    )
    unit = max(drawn.values()) / max(expected.values())
    assert {flow: width / unit for flow, width in drawn.items()} == pytest.approx(expected)
    assert (
        sorted(expected[f] for f in values(page, ".strong", "data-flow"))
        == sorted(expected.values())[-10:]
    )

    # He filters for patterns with stages 1 and 2, and sorts them by negative impact.
    for stage in (1, 2):
        page.get_by_label(f"With stage {stage}").click()
    page.get_by_label("Sort").select_option("worse")
    both = table("patterns").filter(
        pl.col("pattern").str.contains("1"), pl.col("pattern").str.contains("2")
    )
    worst = both.sort("impact", descending=True, nulls_last=True, maintain_order=True)
    assert values(settled(page), "[data-pattern]", "data-pattern") == worst["pattern"].to_list()
    pattern, row = worst.row(0, named=True), page.locator("[data-pattern]").first
    assert float(row.locator(".positivity").inner_text()) == pytest.approx(
        pattern["positivity"], abs=0.0051
    )
    assert float(row.locator(".impact").inner_text().split()[0]) == pytest.approx(
        pattern["impact"], abs=0.051
    )
    assert float(row.locator(".recovery").get_attribute("width")) == pytest.approx(
        66 * pattern["recovery_share"]
    )
    after = pattern["ratio_after"] / (1 + pattern["ratio_after"])
    assert float(row.locator(".after").get_attribute("width")) == pytest.approx(42 * after)

    # He drags stage 2 before stage 1, and compares them.
    stage_title(page, 2).drag_to(stage_title(page, 1))
    assert values(settled(page), "[data-stage]", "data-stage")[:2] == ["2", "1"]
    for stage in (1, 2):
        stage_title(page, stage).click()
        settled(page)
    shares = (
        table("stage_profiles", position=0)
        .pivot("stage", index="value", values="share")
        .fill_null(0)
    )
    far_apart = shares.filter((pl.col("1") - pl.col("2")).abs() >= 0.15)["value"]
    assert (
        sorted(values(page, '[data-stage="1"] .differs', "data-value")) == sorted(far_apart) != []
    )
    for value, share in shares.select("value", "2").rows():
        (width,) = values(page, f'[data-stage="2"] [data-value="{value}"] .share', "width")
        assert float(width) == pytest.approx(70 * share)

    # Hovering a type lights it in the cluster view, where he reads what it means.
    page.locator('[data-stage="2"] [data-value="r3"]').hover()
    assert "r3" in values(page, "#clusters .lit", "data-value")
    link = page.locator("[data-link]").first
    link.dispatch_event("pointerenter")
    assert set(values(page, "#stages .lit", "data-value")) == set(
        link.get_attribute("data-link").split()[1].split(",")
    )

    # He aligns the sequences on the pattern, to see what follows.
    row.locator("button").first.click()
    settled(page)
    holders = pattern["recovery_users"] + pattern["deterioration_users"]
    assert values(page, f'[data-node="0:{pattern["pattern"]}"]', "data-users") == [str(holders)]
    flows = table("pattern_flows", pattern=pattern["pattern"], position=0)
    assert sum(map(int, values(page, '[data-node^="1:"]', "data-users"))) == flows["users"].sum()


def test_case_two_from_a_pattern_through_time_to_the_people_in_it(page, table):
    page.get_by_label("With stage 4").click()
    page.get_by_label("Length").select_option("2")
    page.get_by_label("Sort").select_option("frequency")
    name = values(settled(page), "[data-pattern]", "data-pattern")[0]
    pairs = table("patterns", length=2).filter(pl.col("pattern").str.contains("4"))
    users = dict(
        pairs.select("pattern", pl.col("recovery_users") + pl.col("deterioration_users")).rows()
    )
    assert users[name] == max(users.values())
    click(page, f'[data-key="pattern {name}"]')

    # The temporal mode draws the aligned profile.
    page.get_by_role("button", name="Temporal").click()
    (points,) = values(settled(page), '[data-stage="4"] [data-value="inactive"] polygon', "points")
    base, *heights, _ = (float(point.split(",")[1]) for point in points.split())
    course = table("stage_profiles", stage=4, value="inactive").filter(pl.col("position") > 0)[
        "share"
    ]
    assert [(base - y) / 11 for y in heights] == pytest.approx(course.to_list())

    # Positive patterns lie above negative ones, and hovering shows stages and stresses flows.
    positivity = dict(table("patterns").select("pattern", "positivity").rows())
    nodes = zip(
        values(page, "[data-node]", "data-node"),
        values(page, "[data-node] .node", "y"),
        strict=True,
    )
    heights = [(positivity[id.split(":")[1]] < 0, float(y)) for id, y in nodes if "other" not in id]
    assert max(y for negative, y in heights if not negative) < min(
        y for negative, y in heights if negative
    )
    later = next(id for id in values(page, '[data-node^="1:"]', "data-node") if "other" not in id)
    page.locator(f'[data-node="{later}"]').focus()
    assert page.locator("#tooltip svg").count() == len(set(later[2:].split("-")))
    assert all(later in flow.split() for flow in values(page, ".flow:not(.dimmed)", "data-flow"))

    # The address alone brings the view back.
    before = page.inner_text("main")
    page.reload()
    assert settled(page).inner_text("main") == before

    page.get_by_label("Transition").select_option("2-1")
    largest = table("trigger_variables", from_stage=2, to_stage=1)["variable"].to_list()
    assert values(settled(page), "[data-variable]", "data-variable") == largest

    # From the pattern to a person, their windows and their variables.
    user = values(page, "[data-user]", "data-user")[0]
    click(page, "[data-user]")
    stages = [str(stage) for stage in table("stages", user_id=user)["stage"]]
    assert values(page, "[data-segment]", "data-segment") == stages and name in "-".join(stages)
    counts = page.locator("#windows td:nth-child(6)").all_inner_texts()
    assert (
        list(map(float, counts))
        == table("behavior_variables", user_id=user)["post_count"].to_list()
    )


def test_brushing_the_cohort_and_reading_a_trajectory(page, table):
    page.get_by_role("button", name="Trajectories").click()
    users = table("topological_features").join(table("improvement_labels"), "user_id")
    assert values(settled(page), '#flare_index [data-dots="improved"]', "d")[0].count("M") == len(
        users.filter(label="improved")
    )
    box = page.locator("#loop_persistence .surface").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.7)
    page.mouse.up()
    low, most = (
        float(settled(page).get_by_label(label).input_value())
        for label in ("values from", "posts to")
    )
    inside = users.filter(pl.col("loop_persistence") >= low, pl.col("point_count") <= most)
    assert values(page, "#selection [data-user]", "data-user") == sorted(inside["user_id"]) != []
    assert "".join(values(page, "#recovery_velocity [data-dots]", "d")).count("M") == len(inside)

    user = min(inside["user_id"])
    click(page, "#selection [data-user]")
    assert page.locator("#path circle").count() == len(table("trajectories", user_id=user, seed=0))
    assert page.locator('#diagram [data-dimension="1"]').count() == len(
        table("persistence_diagrams", user_id=user, seed=0, dimension=1)
    )
    assert not any(character.isdigit() for character in page.locator("#about p").first.inner_text())
    before = values(page, "#path circle", "cx")
    slide(page, "Turn", "PageUp")
    assert values(page, "#path circle", "cx") != before and page.locator("#posts").count() == 0


def test_each_further_measure_is_plotted_with_its_unit(page):
    page.get_by_role("button", name="Trajectories").click()
    settled(page).get_by_role("button", name="Adjusted and further measures").click()
    further = [m for m in MEASURES if m.is_reported and m not in PAPER_MEASURES]
    for measure in further:
        plot = settled(page).locator(f"#{measure.name}")
        assert f"{measure.title} ({measure.unit})" in plot.text_content()
    assert page.locator(".surface").count() == len(further)


def test_validation_lineage_and_exports(page, table):
    for title in ("Behavior Stage View", "Pattern View"):
        with page.expect_download() as download:
            page.get_by_label(f"SVG: {title}").click()
        figure = ElementTree.parse(download.value.path())
        assert "Synthetic data" in figure.getroot().itertext() and len(list(figure.iter())) > 200
    with page.expect_download() as download:
        page.locator("#patterns").get_by_text("CSV").click()
    assert (
        pl.read_csv(download.value.path())["q_value"].to_list()
        == table("patterns")["q_value"].to_list()
    )
    page.locator("#patterns .positivity").first.click()
    assert "behavior.min_support" in page.locator("dialog[open]").inner_text()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Validation").click()
    auc = table("validation_metrics", feature_set="combined", metric="auc").row(0, named=True)
    text = settled(page).inner_text("main")
    assert (
        "Topology adds signal" in text
        and f"{auc['mean']:.2f} ± {auc['sd']:.2f}" in text
        and "not run" in text
    )


def test_the_keyboard_compares_reorders_and_merges(page):
    for stage in (1, 2):
        stage_title(page, stage).press("Enter")
        settled(page)
    page.keyboard.press("ArrowRight")
    assert values(settled(page), "[data-stage]", "data-stage")[:3] == ["1", "3", "2"]
    page.get_by_label("Merge stages").press("Enter")
    assert sorted(values(settled(page), "[data-stage]", "data-stage")) == list("13456")
    page.locator(".changed").click()
    assert "merge_stages = [[1, 2]]" in page.get_by_label("Settings", exact=True).input_value()
    page.go_back()
    page.wait_for_selector('[data-stage="2"]')


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()
    settled(page)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_drag_that_moves_no_stage_leaves_its_title_working(page):
    order = values(page, "[data-stage]", "data-stage")
    x, y = middle(stage_title(page, 1))
    for _ in range(2):  # the first writes the order into the address, which redraws the view
        drag(page, (x, y), (x + 20, y))
    drag(page, (2, y), (x, y))
    assert values(page, "[data-stage]", "data-stage") == order
    stage_title(page, 1).press("Enter")
    assert stage_title(settled(page), 1).get_attribute("aria-pressed") == "true"


def test_a_drag_from_outside_a_plot_and_a_cut_off_brush_select_everyone(url, table):
    users = len(table("topological_features"))
    with browsing(f"{url}#tab=cohort") as page:
        x, y = middle(page.locator("#flare_index .surface"))
        drag(page, (2, y), (x, y))
        assert "brush" not in page.url
        page.goto(f"{url}?cut#tab=cohort&brush=flare_index,1")
        assert f"Selected: {users} of {users}" in settled(page).inner_text("#selection")


def test_a_group_without_the_pattern_is_said_to_lack_it(url, table):
    pattern = table("patterns", deterioration_users=0)["pattern"][0]
    with browsing(f"{url}#pattern={pattern}&within=deterioration") as page:
        assert "Nobody in this group has" in page.inner_text("#progression")


def test_a_lineage_that_cannot_be_loaded_says_why(url):
    reason = "The manifest is damaged."
    with browsing(url, expected=("status of 400", reason)) as page:
        page.route("**/lineage?*", lambda route: route.fulfill(status=400, json={"detail": reason}))
        page.get_by_label("Lineage: Pattern View").click()
        expect(page.locator("#problem")).to_have_text(reason)
