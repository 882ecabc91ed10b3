// One person: their trajectory, and their windows and variables. It describes and never scores.
/** @import { BehaviorWindow, Person, Stage, Trajectory } from "./answers.js" */
/** @import { Attributes, Content, Point, Range } from "./types.js" */
import { extent, last, required } from "./arrays.js";
import { drawing, frame, legend, line, note, polyline, rect, scale, text } from "./charts.js";
import { BLUE, chips, GREEN, GREY, ORANGE, stageColor } from "./colors.js";
import { hint, html, missing, select, svg, table } from "./dom.js";
import { fixed, short, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { pathView } from "./path.js";
import { postsPanel } from "./posts.js";
import { update } from "./state.js";

const WIDTH = 450;
const HEIGHT = 350;
const STRIP_WIDTH = 680;
const STRIP_HEIGHT = 190;
const CHARACTER_WIDTH = 5.6;
const DIMENSIONS = [
  { name: "components", color: BLUE, dashes: "" },
  { name: "loops", color: ORANGE, dashes: "5 3" },
  { name: "voids", color: GREEN, dashes: "1.5 2" },
];
const NOT_VARIABLES = [
  "user_id",
  "window_index",
  "stage",
  "first_window",
  "proactive_type",
  "reactive_type",
];

/** @type {(values: number[]) => Range} */
const fromZero = (values) => [0, extent(values)[1]];

/** @type {(dimension: number, x: number, y: number, more?: Attributes) => SVGElement} */
function dimensionMark(dimension, x, y, more) {
  const circle = `M${x - 3} ${y}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`;
  const triangle = `M${x} ${y - 4}l4 7h-8z`;
  const square = `M${x - 3} ${y - 3}h6v6h-6z`;
  const shape = [circle, triangle, square][dimension];
  return svg("path", {
    d: shape,
    fill: DIMENSIONS[dimension].color,
    "fill-opacity": 0.75,
    ...more,
  });
}

/** @param {Trajectory} trajectory */
function persistenceDiagram({ bars }) {
  const range = fromZero(bars.map((bar) => bar.death));
  const { x, y, axes } = frame(
    WIDTH,
    HEIGHT,
    ["appears at edge length", range],
    ["ends at edge length", range],
    { top: 26 },
  );
  const diagonal = bars.length > 0 && line(x(0), y(0), x(range[1]), y(range[1]));
  const marks = bars.map(({ dimension, birth, death }) => {
    const tip = `H${dimension}: ${short(birth)} to ${short(death)}`;
    return dimensionMark(dimension, x(birth), y(death), { "data-dimension": dimension, tip });
  });
  const key = legend(
    56,
    9,
    DIMENSIONS.map(({ name }, dimension) => [
      `${name} (H${dimension})`,
      dimensionMark(dimension, 6, 0),
    ]),
    110,
  );
  return drawing(WIDTH, HEIGHT, "Persistence diagram", axes, diagonal, marks, key);
}

/**
 * @param {string} label of the x axis
 * @param {{ at: number, betti: number[] }[]} rows with a Betti number for each dimension
 * @param {number[]} dimensions those to draw
 * @param {number} width
 * @param {number} height
 */
function bettiCurves(label, rows, dimensions, width, height) {
  const numbers = dimensions.flatMap((dimension) => rows.map((row) => row.betti[dimension]));
  const { x, y, axes } = frame(
    width,
    height,
    [label, fromZero(rows.map((row) => row.at))],
    ["number", fromZero([1, ...numbers])],
    { top: 22 },
  );
  const curves = dimensions.map((dimension) => {
    const { name, color, dashes } = DIMENSIONS[dimension];
    const look = { "stroke-dasharray": dashes, "stroke-width": 2 };
    /** @type {Point[]} */
    const points = rows.map((row) => [x(row.at), y(row.betti[dimension])]);
    const dots = rows.length < 3 && points.map((point) => dimensionMark(dimension, ...point));
    return {
      name,
      marks: [polyline(points, color, look), dots],
      sample: line(-4, 0, 11, 0, color, look),
    };
  });
  return drawing(
    width,
    height,
    `Betti curves over ${label}`,
    axes,
    curves.map(({ marks }) => marks),
    legend(
      56,
      9,
      curves.map(({ name, sample }) => [name, sample]),
      100,
    ),
  );
}

/**
 * Components far outnumber the rest, so they have a plot of their own.
 * @param {Trajectory} trajectory
 */
function curvesOverScale({ over_scale }) {
  const rows = over_scale.map((row) => ({
    at: row.scale,
    betti: [row.betti_0, row.betti_1, row.betti_2],
  }));
  return [[0], [1, 2]].map((dimensions) =>
    bettiCurves("edge length", rows, dimensions, WIDTH, HEIGHT / 2),
  );
}

/** @param {Trajectory} trajectory */
function curvesOverTime({ over_time }) {
  const rows = over_time.map((row) => ({ at: row.last_day, betti: [row.betti_0, row.betti_1] }));
  return bettiCurves(
    "day on which a window of ten posts ends",
    rows,
    [0, 1],
    STRIP_WIDTH,
    STRIP_HEIGHT,
  );
}

/** @param {Trajectory} trajectory */
function distancePlot({ points }) {
  const days = fromZero(points.map((point) => point.day));
  const distances = fromZero(points.map((point) => point.distance));
  const { x, y, axes } = frame(
    STRIP_WIDTH,
    STRIP_HEIGHT,
    ["days since their first post", days],
    ["distance", distances],
  );
  /** @type {Point[]} */
  const places = points.map((point) => [x(point.day), y(point.distance)]);
  return drawing(
    STRIP_WIDTH,
    STRIP_HEIGHT,
    "Distance from the start",
    axes,
    polyline(places, GREY, { "stroke-width": 1 }),
    places.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: BLUE })),
  );
}

/** @type {(windows: BehaviorWindow[], stages: Stage[]) => SVGElement} */
function timeline(windows, stages) {
  const lastWindow = last(windows).window_index;
  const x = scale([windows[0].window_index, lastWindow + 1], [8, 1372]);
  const segments = [...Map.groupBy(windows, (row) => row.first_window)].map(([first, segment]) => {
    const { stage, name } = required(stages.find((each) => each.stage === segment[0].stage));
    const { fill, ink } = stageColor(stages, stage);
    const width = x(first + segment.length) - x(first);
    const label = width > CHARACTER_WIDTH * name.length + 20 ? `${stage}: ${name}` : stage;
    return svg(
      "g",
      { "data-segment": stage, tip: `Stage ${stage}: ${name}` },
      rect(x(first), 2, width, 26, fill, { stroke: "#fff", "stroke-width": 2 }),
      width > 8 && text(x(first) + width / 2, 19, label, { fill: ink, "text-anchor": "middle" }),
    );
  });
  const ticks = x.ticks.filter((tick) => Number.isInteger(tick) && tick <= lastWindow);
  return drawing(
    1380,
    56,
    "Stage timeline",
    segments,
    ticks.map((tick) => note(x(tick + 0.5), 40, tick, "middle")),
    note(690, 53, "window", "middle"),
  );
}

/** @type {(user: string, windows: BehaviorWindow[], stages: Stage[]) => HTMLElement} */
function windowsPanel(user, windows, stages) {
  if (!windows.length)
    return missing("This person is not in the behaviour analysis, so they have no stages.");
  const variables = Object.keys(windows[0]).filter((name) => !NOT_VARIABLES.includes(name));
  const header = ["Window", "Stage", "Proactive", "Reactive", ...variables.map(words)];
  const rows = windows.map((row) => [
    row.window_index,
    chips(stages, String(row.stage)),
    row.proactive_type ?? "–",
    row.reactive_type ?? "–",
    ...variables.map((name) => traced("behavior_variables", fixed(row[name]))),
  ]);
  return panel(
    "Stages, windows and variables",
    { table: "behavior_variables", csv: { user } },
    timeline(windows, stages),
    html("div", { class: "scroll", id: "windows", tabindex: 0 }, table(header, rows, 4)),
    hint("A dash is a value that was not observed."),
  );
}

/** @type {(id: string, size: "third" | "half" | "wide", content: Content) => HTMLElement} */
const cell = (id, size, content) => html("div", { class: size !== "third" && size, id }, content);

/** @type {(user: string, trajectory: Trajectory, angles: string | undefined) => HTMLElement[]} */
function trajectoryCells(user, trajectory, angles) {
  const csv = { user };
  const seeds = Object.fromEntries(trajectory.seeds.map((seed) => [seed, seed]));
  const controls = select("Seed", seeds, trajectory.seed, (seed) => update({ seed }));
  const path = panel(
    "Trajectory",
    { table: "trajectories", csv, controls },
    pathView(trajectory, angles),
  );
  const diagram = panel(
    "Persistence diagram",
    { table: "persistence_diagrams", csv },
    persistenceDiagram(trajectory),
    hint("The one component that never ends is left out."),
  );
  const overScale = panel(
    "Betti curves over scale",
    { table: "betti_curves", csv },
    curvesOverScale(trajectory),
    hint("Means over the seeds."),
  );
  const distance = panel(
    "Distance from the start",
    { table: "trajectories", csv },
    distancePlot(trajectory),
  );
  const overTime = panel(
    "Betti curves over time",
    { table: "betti_windows", csv },
    curvesOverTime(trajectory),
  );
  return [
    cell("path", "third", path),
    cell("diagram", "third", diagram),
    cell("betti", "third", overScale),
    cell("distance", "half", distance),
    cell("betti-time", "half", overTime),
  ];
}

/**
 * @param {string} user
 * @param {Person} person
 * @param {Stage[]} stages
 * @param {{ angles?: string, showText?: boolean }} options
 */
export function personView(user, { trajectory, windows }, stages, { angles, showText }) {
  const about = panel(
    `Person ${user}`,
    { svg: false },
    trajectory
      ? html("p", {}, trajectory.words)
      : missing("This person is not in the trajectory cohort."),
    hint(
      "This describes how their writing moves. It is no diagnosis, and no measure of their health.",
    ),
  );
  return html(
    "div",
    { class: "layout" },
    cell("about", "wide", about),
    trajectory && trajectoryCells(user, trajectory, angles),
    cell("behavior", "wide", windowsPanel(user, windows, stages)),
    showText && cell("posts", "wide", postsPanel(user)),
  );
}
