// The cohort view: each measure against post count and by label, with a shared brush.
/** @import { Cohort, CohortUser, Label, Measure } from "./answers.js" */
/** @import { Brush } from "./brush.js" */
/** @import { Attributes, Content, Point, Range, Scale, State } from "./types.js" */
import { clamp, extent, quantile } from "./arrays.js";
import { brushForm, brushMarks, isSelected, parseBrush } from "./brush.js";
import { box, drawing, frame, legend, note } from "./charts.js";
import { BLUE, GREY, ORANGE } from "./colors.js";
import { personButton } from "./detail.js";
import { buttons, hint, html, svg, table } from "./dom.js";
import { count, percent, short, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { update } from "./state.js";

const WIDTH = 450;
const HEIGHT = 370;
const BOXES_WIDTH = 104;
const BRUSH_EDGES = { left: 48, top: 22, right: WIDTH - BOXES_WIDTH + 4, bottom: HEIGHT - 32 };
const MAX_LISTED = 120;
const MANY_USERS = 1000;
const BOX_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95];

const LOOKS = {
  improved: { color: BLUE, shape: "square" },
  not_improved: { color: ORANGE, shape: "round" },
  excluded: { color: GREY, shape: "round" },
};
/** @type {Label[]} */
const LABELS = ["improved", "not_improved", "excluded"];
/**
 * The few who improved go on top.
 * @type {Label[]}
 */
const DRAWING_ORDER = ["not_improved", "excluded", "improved"];

/** @type {WeakMap<Cohort, CohortUser[]>} */
const rowsOfCohort = new WeakMap();

/**
 * The server's columns as rows, made once, since every brush draws the view again.
 * @param {Cohort} cohort
 */
function userRows(cohort) {
  const columns = Object.entries(cohort.users);
  const rows =
    rowsOfCohort.get(cohort) ??
    cohort.users.user_id.map((_, index) => {
      const cells = columns.map(([name, values]) => [name, values[index]]);
      return /** @type {CohortUser} */ (Object.fromEntries(cells));
    });
  rowsOfCohort.set(cohort, rows);
  return rows;
}

/**
 * One path holds all the dots of a label, so that fifteen thousand draw at once.
 * @type {(points: Point[], label: Label, size: number, more?: Attributes) => SVGElement}
 */
const dots = (points, label, size, more) =>
  svg("path", {
    d: points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join(""),
    stroke: LOOKS[label].color,
    "stroke-linecap": LOOKS[label].shape,
    "stroke-width": size,
    ...more,
  });

/** @param {{ value: number }[]} measured */
const sortedValues = (measured) => Float64Array.from(measured, ({ value }) => value).sort();

/** @type {(label: Label, sorted: Float64Array, range: Range, y: Scale, x: number) => Content} */
function labelBox(label, sorted, range, y, x) {
  const name = words(label)
    .split(" ")
    .map((word, row) => note(x, HEIGHT - 19 + 10 * row, word, "middle"));
  if (!sorted.length) return name;
  const quantiles = BOX_QUANTILES.map((share) => clamp(quantile(sorted, share), range));
  const [, lower, median, upper] = quantiles.map(short);
  const tip = `${words(label)}: median ${median}, quartiles ${lower} to ${upper}`;
  const mark = box(quantiles, y, x, 18, LOOKS[label].color, true);
  return [svg("g", { "data-box": label, tip }, mark), name];
}

/** @type {(users: CohortUser[], feature: Measure, brush: Brush | null) => HTMLElement} */
function scatter(users, { name, title, unit }, brush) {
  const measured = users.flatMap((user) =>
    user[name] === null ? [] : { user, value: user[name] },
  );
  /** @param {Label} label */
  const withLabel = (label) => measured.filter(({ user }) => user.label === label);
  const isCrowded = measured.length > MANY_USERS;
  const values = sortedValues(measured);
  /** @type {Range} */
  const range = isCrowded ? [quantile(values, 0.002), quantile(values, 0.998)] : extent(values);
  const postCounts = extent(users.map((user) => user.point_count));
  const axis = `${title} (${unit})`;
  const { x, y, axes } = frame(WIDTH, HEIGHT, ["posts (logarithmic)", postCounts], [axis, range], {
    logX: true,
    top: 26,
    right: BOXES_WIDTH,
  });

  /** @type {(label: Label, selected: boolean) => SVGElement} */
  function layer(label, selected) {
    /** @type {Point[]} */
    const points = withLabel(label)
      .filter(({ user }) => isSelected(user, brush) === selected)
      .map(({ user, value }) => [x(user.point_count), y(clamp(value, range))]);
    const crowdedSize = label === "improved" ? 4 : 2.5;
    const look = { "stroke-opacity": selected ? 0.7 : 0.12, "data-dots": selected && label };
    return dots(points, label, isCrowded ? crowdedSize : 4.5, look);
  }

  const boxes = LABELS.filter((label) => label !== "excluded").map((label, index) =>
    labelBox(
      label,
      sortedValues(withLabel(label)),
      range,
      y,
      WIDTH - BOXES_WIDTH + 30 + 48 * index,
    ),
  );
  const figure = drawing(
    WIDTH,
    HEIGHT,
    `${title} against post count`,
    axes,
    DRAWING_ORDER.map((label) => [layer(label, false), layer(label, true)]),
    boxes,
    legend(
      56,
      9,
      DRAWING_ORDER.map((label) => [words(label), dots([[6, 0]], label, 7)]),
      95,
    ),
    brushMarks(name, brush, { x, y, range, edges: BRUSH_EDGES }),
  );
  return panel(title, { table: "topological_features" }, figure);
}

/** @type {(users: CohortUser[], features: Measure[], brush: Brush | null) => HTMLElement} */
function selectionPanel(users, features, brush) {
  const selected = users.filter((user) => isSelected(user, brush));
  const tally = LABELS.map((label) => {
    const part = selected.filter((user) => user.label === label).length;
    const total = users.filter((user) => user.label === label).length;
    const cells = [count(part), count(total), total ? percent(part / total) : "–"];
    return [words(label), ...cells.map((cell) => traced("improvement_labels", cell))];
  });
  const listed = selected.slice(0, MAX_LISTED);
  return panel(
    `Selected: ${count(selected.length)} of ${count(users.length)} users`,
    { svg: false },
    brushForm(features, brush),
    table(["Label", "Selected", "All", "Share selected"], tally),
    hint(`The first ${listed.length} by pseudonym, which ranks nobody:`),
    html(
      "div",
      { class: "people" },
      listed.map((user) => personButton(user.user_id)),
    ),
  );
}

/** @param {Cohort} cohort */
function typicalCasesPanel({ vignettes }) {
  const rows = [...Map.groupBy(vignettes, (row) => row.archetype)].map(([archetype, people]) => {
    const links = people.map((person) => personButton(person.user_id));
    return [archetype, html("span", { class: "people" }, links)];
  });
  return panel(
    "Typical cases",
    { table: "vignettes", svg: false },
    table(["Archetype", "Users"], rows, 2),
    hint(
      "Chosen by rule: nearest to their archetype's median, among those with at least its median number of posts.",
    ),
  );
}

/** @type {(cohort: Cohort, state: State) => HTMLElement} */
export function cohortView(cohort, state) {
  const users = userRows(cohort);
  const kind = state.features === "adjusted" ? "adjusted" : "published";
  const features = cohort.measures.filter(
    ({ is_published }) => is_published === (kind === "published"),
  );
  const brush = parseBrush(state.brush, features);
  const kinds = { published: "As published", adjusted: "Adjusted and further measures" };
  const bar = html(
    "div",
    { class: "wide bar" },
    buttons(kinds, kind, (next) => update({ features: next, brush: null })),
    hint(
      "One dot a user. Drag to select. Loop Persistence and Flare Index grow with the number of posts. Boxes span the quartiles, whiskers 5% to 95%.",
    ),
  );
  return html(
    "div",
    { class: "layout" },
    bar,
    features.map((feature) => html("div", { id: feature.name }, scatter(users, feature, brush))),
    html(
      "div",
      { style: { gridColumn: "1 / span 4" }, id: "selection" },
      selectionPanel(users, features, brush),
    ),
    html("div", {}, typicalCasesPanel(cohort)),
  );
}
