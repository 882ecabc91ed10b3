// The cohort view: the three features against post count and by label, with a shared brush.
import { box, drawing, extent, frame, legend, note, quantile, rect } from "./charts.js";
import { BLUE, GREY, INK, ORANGE } from "./colors.js";
import { personButton } from "./detail.js";
import { buttons, h, hint, s, select, table } from "./dom.js";
import { count, percent, short, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { list, update } from "./state.js";

const WIDTH = 450,
  HEIGHT = 370,
  MARGIN = 104,
  LISTED = 120;
const FEATURES = {
  published: {
    loop_persistence: "Loop Persistence",
    flare_index: "Flare Index",
    recovery_velocity: "Semantic Recovery Velocity",
  },
  adjusted: {
    loop_persistence_adjusted: "Loop Persistence, size-adjusted",
    flare_index_adjusted: "Flare Index, size-adjusted",
    distance_trend_z: "Distance trend, z-score",
  },
};
const LABELS = {
  not_improved: [ORANGE, "round"],
  excluded: [GREY, "round"],
  improved: [BLUE, "square"],
};

// One path holds all the dots of a label, so that fifteen thousand draw at once.
const dots = (points, label, size, attributes) =>
  s("path", {
    d: points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join(""),
    stroke: LABELS[label][0],
    "stroke-linecap": LABELS[label][1],
    "stroke-width": size,
    ...attributes,
  });

function brushing(feature, x, y, [low, high], brush) {
  const shown = rect(0, 0, 0, 0, "#1c212814", { stroke: INK, "pointer-events": "none" });
  const clamp = (value) => Math.min(Math.max(value, low), high);
  const draw = ([x1, y1], [x2, y2]) =>
    Object.entries({
      x: Math.min(x1, x2),
      y: Math.min(y1, y2),
      width: Math.abs(x2 - x1),
      height: Math.abs(y2 - y1),
    }).forEach(([name, value]) => shown.setAttribute(name, value));
  const within = (at) => Math.min(Math.max(at, 48), WIDTH - MARGIN + 4);
  if (brush?.feature === feature)
    draw(
      ...[0, 1].map((end) => [
        within(x(Math.max(brush.posts[end], 1))),
        y(clamp(brush.values[end])),
      ]),
    );
  let start = null;
  const at = (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      event.target.getScreenCTM().inverse(),
    );
    return [point.x, point.y];
  };
  const surface = rect(48, 22, WIDTH - MARGIN - 44, HEIGHT - 54, "transparent", {
    class: "surface",
    style: { cursor: "crosshair", touchAction: "none" },
    onpointerdown: (event) => {
      start = at(event);
      event.target.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => start && draw(start, at(event)),
    onpointerup: (event) => {
      const end = at(event),
        [bottom, top] = extent([start[1], end[1]].map(y.invert));
      // Dots beyond the axis are drawn at its end, so a brush that reaches it takes them in.
      const values = [
        bottom <= low ? -Infinity : short(bottom),
        top >= high ? Infinity : short(top),
      ];
      const clicked = Math.hypot(end[0] - start[0], end[1] - start[1]) < 3;
      update({
        brush: clicked
          ? null
          : [feature, ...extent([start[0], end[0]].map(x.invert)).map(short), ...values].join(","),
      });
      start = null;
    },
  });
  return [surface, shown];
}

function scatter(users, feature, title, brush, inside) {
  const known = users.filter((user) => user[feature] !== null);
  const sorted = (some) => Float64Array.from(some, (user) => user[feature]).sort(),
    all = sorted(known);
  const range = known.length > 1000 ? [quantile(all, 0.002), quantile(all, 0.998)] : extent(all);
  const { x, y, axes } = frame(
    WIDTH,
    HEIGHT,
    ["posts (logarithmic)", extent(users.map((user) => user.point_count))],
    [title, range],
    { logX: true, top: 26, right: MARGIN },
  );
  const place = (user) => [
    x(user.point_count),
    y(Math.min(Math.max(user[feature], range[0]), range[1])),
  ];
  const size = known.length > 1000 ? 2.5 : 4.5,
    names = Object.keys(LABELS);
  const marks = names.map((label) =>
    [false, true].map((chosen) =>
      dots(
        known.filter((user) => user.label === label && inside(user) === chosen).map(place),
        label,
        label === "improved" ? Math.max(size, 4) : size,
        { "stroke-opacity": chosen ? 0.7 : 0.12, "data-dots": chosen && label },
      ),
    ),
  );
  const boxes = ["improved", "not_improved"].map((label, index) => {
    const own = sorted(known.filter((user) => user.label === label)),
      middle = WIDTH - MARGIN + 30 + 48 * index;
    const five = [0.05, 0.25, 0.5, 0.75, 0.95].map((q) =>
      Math.min(Math.max(quantile(own, q), range[0]), range[1]),
    );
    return [
      own.length > 0 &&
        s(
          "g",
          {
            "data-box": label,
            tip: `${words(label)}: median ${short(five[2])}, quartiles ${short(five[1])} to ${short(five[3])}`,
          },
          box(five, y, middle, 18, LABELS[label][0], true),
        ),
      words(label)
        .split(" ")
        .map((word, line) => note(middle, HEIGHT - 19 + 10 * line, word, "middle")),
    ];
  });
  return panel(
    title,
    { table: "topological_features" },
    drawing(
      WIDTH,
      HEIGHT,
      `${title} against post count`,
      axes,
      marks,
      boxes,
      legend(
        56,
        9,
        names.map((label) => [words(label), dots([[6, 0]], label, 7)]),
        95,
      ),
      brushing(feature, x, y, range, brush),
    ),
  );
}

/** The brush as a form, for the keyboard. */
function brushForm(features, brush) {
  const now = brush ?? {
    feature: Object.keys(features)[0],
    posts: [-Infinity, Infinity],
    values: [-Infinity, Infinity],
  };
  const set = (changes) =>
    update({
      brush: (({ feature, posts, values }) => [feature, ...posts, ...values].join(","))({
        ...now,
        ...changes,
      }),
    });
  const bounds = (name) =>
    ["from", "to"].map((label, end) =>
      h(
        "label",
        {},
        label,
        h("input", {
          type: "number",
          step: "any",
          "aria-label": `${name} ${label}`,
          "data-key": `${name} ${label}`,
          value: Number.isFinite(now[name][end]) ? now[name][end] : "",
          onchange: ({ target }) =>
            set({ [name]: now[name].with(end, target.value || (end ? Infinity : -Infinity)) }),
        }),
      ),
    );
  return h(
    "div",
    { class: "bar" },
    select("Feature", features, now.feature, (feature) => set({ feature })),
    bounds("values"),
    "Posts",
    bounds("posts"),
    h("button", { disabled: !brush, onclick: () => update({ brush: null }) }, "Clear"),
  );
}

export function cohortView(data, state) {
  data.rows ??= data.users.user_id.map((_, i) =>
    Object.fromEntries(Object.entries(data.users).map(([k, v]) => [k, v[i]])),
  );
  const kind = state.features === "adjusted" ? "adjusted" : "published",
    features = FEATURES[kind];
  const [feature, ...ends] = list(state.brush);
  const brush =
    (Object.hasOwn(features, feature) && {
      feature,
      posts: ends.slice(0, 2).map(Number),
      values: ends.slice(2).map(Number),
    }) ||
    null;
  const between = (value, [low, high]) => value !== null && value >= low && value <= high;
  const inside = (user) =>
    !brush || (between(user.point_count, brush.posts) && between(user[feature], brush.values));
  const chosen = data.rows.filter(inside);
  const tally = ["improved", "not_improved", "excluded"].map((label) => {
    const [some, all] = [chosen, data.rows].map(
      (users) => users.filter((user) => user.label === label).length,
    );
    return [
      words(label),
      ...[count(some), count(all), all ? percent(some / all) : "–"].map((n) =>
        traced("improvement_labels", n),
      ),
    ];
  });
  const typical = [...Map.groupBy(data.vignettes, (row) => row.archetype)].map(([name, rows]) => [
    name,
    h(
      "span",
      { class: "people" },
      rows.map((row) => personButton(row.user_id)),
    ),
  ]);
  return h(
    "div",
    { class: "layout" },
    h(
      "div",
      { class: "wide bar" },
      buttons({ published: "As published", adjusted: "Adjusted for post count" }, kind, (next) =>
        update({ features: next, brush: null }),
      ),
      hint(
        "One dot a user. Drag to select. Loop Persistence and Flare Index grow with the number of posts. Boxes span the quartiles, whiskers 5% to 95%.",
      ),
    ),
    Object.entries(features).map(([name, title]) =>
      h("div", { id: name }, scatter(data.rows, name, title, brush, inside)),
    ),
    h(
      "div",
      { style: { gridColumn: "span 4" }, id: "selection" },
      panel(
        `Selected: ${count(chosen.length)} of ${count(data.rows.length)} users`,
        { svg: false },
        brushForm(features, brush),
        table(["Label", "Selected", "All", "Share selected"], tally),
        hint(`The first ${Math.min(LISTED, chosen.length)} by pseudonym, which ranks nobody:`),
        h(
          "div",
          { class: "people" },
          chosen.slice(0, LISTED).map((user) => personButton(user.user_id)),
        ),
      ),
    ),
    h(
      "div",
      {},
      panel(
        "Typical cases",
        { table: "vignettes", svg: false },
        table(["Archetype", "Users"], typical, 2),
        hint(
          "Chosen by rule: nearest to their archetype's median, among those with at least its median number of posts.",
        ),
      ),
    ),
  );
}
