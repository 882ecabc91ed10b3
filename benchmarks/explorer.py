"""The explorer's waits in Chromium, with 1,072 behaviour users and 15,847 trajectories (synthetic).

PYTHONPATH=tests python benchmarks/explorer.py
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from browser import browsing, serving, settled

from topology_recovery import open_study
from topology_recovery.study import Study
from topology_recovery.synthetic.sequences import groups_by_activity
from topology_recovery.topology.betti import betti_tables
from topology_recovery.topology.feature_tables import cohort_features, trajectory_features
from topology_recovery.topology.persistence import persistence_diagrams

BEHAVIOR_USERS, TRAJECTORIES, DISTINCT = 1072, 15_847, 300
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def topology_tables(random: np.random.Generator) -> dict[str, pl.DataFrame]:
    """For 300 users, whom the release repeats under other pseudonyms."""
    sizes = 10 + random.lognormal(2.5, 1, DISTINCT).astype(int)
    posts = pl.DataFrame({"user_id": np.arange(DISTINCT).astype(str).repeat(sizes)})
    posts = posts.with_columns(step=pl.int_range(pl.len()).over("user_id")).with_columns(
        day=pl.col("step") * 9.0
    )
    points = posts.join(pl.DataFrame({"seed": range(5)}), how="cross")
    points = points.with_columns(**{axis: random.normal(size=len(points)) for axis in "xyz"})
    bars, _ = persistence_diagrams(points)
    features, _ = cohort_features(trajectory_features(points, bars))
    curves, windows = betti_tables(bars, points)
    return {
        "trajectories": points,
        "persistence_diagrams": bars,
        "topological_features": features,
        "improvement_labels": features.select(
            "user_id", label=random.choice(["improved", "not_improved"], DISTINCT)
        ),
        "betti_curves": curves,
        "betti_windows": windows,
    }


def large_release(folder: Path) -> Path:
    random = np.random.default_rng(0)
    study = Study.create(folder, {"study": {"synthetic": True}, "behavior": {"variables": "v.csv"}})
    groups, variables = groups_by_activity(random, BEHAVIOR_USERS)
    further = ("sought_information", "toxicity", "response_time", "received_information")
    variables = variables.with_columns(**{name: random.random(len(variables)) for name in further})
    table = variables.join(groups.drop("post_count"), "user_id")
    table.rename({"user_id": "user", "window_index": "window"}).write_csv(folder / "v.csv")
    release = open_study(study.folder).run().folder
    for path in release.iterdir():
        path.chmod(0o644)
    with duckdb.connect(release / "results.duckdb") as results:
        for name, rows in topology_tables(random).items():
            results.register("made", rows.to_arrow())
            results.execute(
                f"""INSERT INTO {name} BY NAME
                    SELECT made.* REPLACE (md5(n::VARCHAR)[:16] AS user_id)
                    FROM made JOIN range({TRAJECTORIES}) t(n) ON n % {DISTINCT} = made.user_id::INT
                    ORDER BY 1"""
            )
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["assets"]["topological_features"]["shortfall"] = None
    (release / "manifest.json").write_text(json.dumps(manifest))
    return release


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(large_release(Path(folder))) as url,
        browsing(url) as page,
    ):
        first = page.evaluate(f"{PAINTED}.then(() => performance.now())")
        print(f"{'first paint, just after starting':<36}{first / 1000:6.2f} s")
        time.sleep(5)  # a person reads the page before touching it

        def timed(name: str, action: Callable[[int], object], times: int = 3) -> None:
            seconds = []
            for turn in range(times):
                start = time.perf_counter()
                action(turn)
                settled(page).evaluate(PAINTED)
                seconds.append(time.perf_counter() - start)
            print(f"{name:<36}{statistics.median(seconds):6.2f} s, at worst {max(seconds):.2f} s")

        def fire(selector: str, event: str) -> Callable[[int], object]:
            return lambda turn: page.locator(selector).nth(turn).dispatch_event(event)

        timed("reload", lambda _: page.reload())
        timed("hover a type", fire("#stages [data-value]", "pointerenter"))
        timed("compare a stage", fire('[data-key^="stage "]', "click"))
        timed("select a pattern", fire('[data-key^="pattern "]', "click"))
        for label in ("Number of stages", "Number of proactive types"):
            timed(
                label.lower(), lambda _, label=label: page.get_by_label(label).press("ArrowRight")
            )
        timed("open the cohort", fire('[data-key="button cohort"]', "click"), 1)
        timed(
            "brush the cohort",
            lambda n: page.evaluate(f"location.hash += '&brush=flare_index,10,{50 + n},0,1'"),
        )
        timed("open a person", fire("[data-user]", "click"), 1)


if __name__ == "__main__":
    main()
