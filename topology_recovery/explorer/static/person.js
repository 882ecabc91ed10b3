// One person: their trajectory, and their windows and variables. It describes and never scores.
import {
  drawing,
  extent,
  frame,
  legend,
  line,
  note,
  polyline,
  rect,
  scale,
  text,
} from "./charts.js";
import { BLUE, GREEN, GREY, ORANGE, chips, stageColor } from "./colors.js";
import { h, hint, missing, s, select, table } from "./dom.js";
import { fixed, short, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { pathView } from "./path.js";
import { postsPanel } from "./posts.js";
import { update } from "./state.js";

const WIDTH = 450,
  HEIGHT = 350,
  LOW = 190;
const DIMENSIONS = [
  ["components", BLUE, ""],
  ["loops", ORANGE, "5 3"],
  ["voids", GREEN, "1.5 2"],
];
const most = (values) => [0, extent(values)[1]];

function barMark(dimension, x, y, attributes) {
  const d = [
    `M${x - 3} ${y}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`,
    `M${x} ${y - 4}l4 7h-8z`,
    `M${x - 3} ${y - 3}h6v6h-6z`,
  ][dimension];
  return s("path", { d, fill: DIMENSIONS[dimension][1], "fill-opacity": 0.75, ...attributes });
}

function diagram(bars) {
  const range = most(bars.map((bar) => bar.death));
  const { x, y, axes } = frame(
    WIDTH,
    HEIGHT,
    ["appears at edge length", range],
    ["ends at edge length", range],
    { top: 26 },
  );
  return drawing(
    WIDTH,
    HEIGHT,
    "Persistence diagram",
    axes,
    bars.length > 0 && line(x(0), y(0), x(range[1]), y(range[1])),
    bars.map(({ dimension, birth, death }) =>
      barMark(dimension, x(birth), y(death), {
        "data-dimension": dimension,
        tip: `H${dimension}: ${short(birth)} to ${short(death)}`,
      }),
    ),
    legend(
      56,
      9,
      DIMENSIONS.map(([name], d) => [`${name} (H${d})`, barMark(d, 6, 0)]),
      110,
    ),
  );
}

function curves(rows, column, label, dimensions, height, width = WIDTH) {
  const all = dimensions.flatMap((d) => rows.map((row) => row[`betti_${d}`]));
  const { x, y, axes } = frame(
    width,
    height,
    [label, most(rows.map((row) => row[column]))],
    ["number", most([1, ...all])],
    { top: 22 },
  );
  const style = (d) => ({ "stroke-dasharray": DIMENSIONS[d][2], "stroke-width": 2 });
  const points = (d) => rows.map((row) => [x(row[column]), y(row[`betti_${d}`])]);
  return drawing(
    width,
    height,
    `Betti curves over ${label}`,
    axes,
    dimensions.map((d) => [
      polyline(points(d), DIMENSIONS[d][1], style(d)),
      rows.length < 3 && points(d).map((at) => barMark(d, ...at)),
    ]),
    legend(
      56,
      9,
      dimensions.map((d) => [DIMENSIONS[d][0], line(-4, 0, 11, 0, DIMENSIONS[d][1], style(d))]),
      100,
    ),
  );
}

function distances(points) {
  const { x, y, axes } = frame(
    680,
    LOW,
    ["days since their first post", most(points.map((p) => p.day))],
    ["distance", most(points.map((p) => p.distance))],
  );
  const places = points.map((point) => [x(point.day), y(point.distance)]);
  return drawing(
    680,
    LOW,
    "Distance from the start",
    axes,
    polyline(places, GREY, { "stroke-width": 1 }),
    places.map(([cx, cy]) => s("circle", { cx, cy, r: 2.5, fill: BLUE })),
  );
}

function timeline(windows, stages) {
  const x = scale([windows[0].window_index, windows.at(-1).window_index + 1], [8, 1372]);
  const segments = [...Map.groupBy(windows, (window) => window.first_window).values()].map(
    (own) => {
      const { stage, first_window: first } = own[0],
        { fill, ink } = stageColor(stages, stage);
      const width = x(first + own.length) - x(first),
        name = stages.find((each) => each.stage === stage).name;
      return s(
        "g",
        { "data-segment": stage, tip: `Stage ${stage}: ${name}` },
        rect(x(first), 2, width, 26, fill, { stroke: "#fff", "stroke-width": 2 }),
        width > 8 &&
          text(
            x(first) + width / 2,
            19,
            width > 5.6 * name.length + 20 ? `${stage}: ${name}` : stage,
            { fill: ink, "text-anchor": "middle" },
          ),
      );
    },
  );
  const ticks = x.ticks.filter(
    (tick) => Number.isInteger(tick) && tick <= windows.at(-1).window_index,
  );
  return drawing(
    1380,
    56,
    "Stage timeline",
    segments,
    ticks.map((tick) => note(x(tick + 0.5), 40, tick, "middle")),
    note(690, 53, "window", "middle"),
  );
}

function windowsPanel(windows, stages, csv) {
  const fixedColumns = [
    "user_id",
    "window_index",
    "stage",
    "first_window",
    "proactive_type",
    "reactive_type",
  ];
  const variables = Object.keys(windows[0]).filter((name) => !fixedColumns.includes(name));
  const rows = windows.map((w) => [
    w.window_index,
    chips(stages, w.stage),
    w.proactive_type ?? "–",
    w.reactive_type ?? "–",
    ...variables.map((name) => traced("behavior_variables", fixed(w[name]))),
  ]);
  return panel(
    "Stages, windows and variables",
    { table: "behavior_variables", csv },
    timeline(windows, stages),
    h(
      "div",
      { class: "scroll", id: "windows", tabindex: 0 },
      table(["Window", "Stage", "Proactive", "Reactive", ...variables.map(words)], rows, 4),
    ),
    hint("A dash is a value that was not observed."),
  );
}

export function personView({ trajectory: path, windows }, stages, state, showText) {
  const csv = { user: state.user },
    cell = (size, id, content) => h("div", { class: size, id }, content);
  const seeds =
    path &&
    select("Seed", Object.fromEntries(path.seeds.map((seed) => [seed, seed])), path.seed, (seed) =>
      update({ seed }),
    );
  return h(
    "div",
    { class: "layout" },
    cell(
      "wide",
      "about",
      panel(
        `Person ${state.user}`,
        { svg: false },
        path ? h("p", {}, path.words) : missing("This person is not in the trajectory cohort."),
        hint(
          "This describes how their writing moves. It is no diagnosis, and no measure of their health.",
        ),
      ),
    ),
    path && [
      cell(
        "",
        "path",
        panel("Trajectory", { table: "trajectories", csv, controls: seeds }, pathView(path, state)),
      ),
      cell(
        "",
        "diagram",
        panel(
          "Persistence diagram",
          { table: "persistence_diagrams", csv },
          diagram(path.bars),
          hint("The one component that never ends is left out."),
        ),
      ),
      cell(
        "",
        "betti",
        panel(
          "Betti curves over scale",
          { table: "betti_curves", csv },
          curves(path.over_scale, "scale", "edge length", [0], LOW - 15),
          curves(path.over_scale, "scale", "edge length", [1, 2], LOW - 15),
          hint("Means over the seeds."),
        ),
      ),
      cell(
        "half",
        "distance",
        panel("Distance from the start", { table: "trajectories", csv }, distances(path.points)),
      ),
      cell(
        "half",
        "betti-time",
        panel(
          "Betti curves over time",
          { table: "betti_windows", csv },
          curves(
            path.over_time,
            "last_day",
            "day on which a window of ten posts ends",
            [0, 1],
            LOW,
            680,
          ),
        ),
      ),
    ],
    cell(
      "wide",
      "behavior",
      windows.length
        ? windowsPanel(windows, stages, csv)
        : missing("This person is not in the behaviour analysis, so they have no stages."),
    ),
    showText && cell("wide", "posts", postsPanel(state.user)),
  );
}
