// The Behavior Cluster View.
import { box, drawing, extent, frame, line, note, rect, scale, sum, text } from "./charts.js";
import { CHANNELS } from "./colors.js";
import { diagnostics, mergeButton, slider } from "./counter.js";
import { h, hint, pressable, s } from "./dom.js";
import { count, fixed, percent, short, words, wrap } from "./format.js";
import { lighting } from "./highlight.js";
import { panel } from "./panel.js";
import { choose, list, toggled, update } from "./state.js";

const WIDTH = 340,
  ROW = 31,
  TOP = 38;
const brief = (value) => Number(Number(value.toFixed(2)).toPrecision(2));

/** Bins differ in width, so a bar's area is its share. An open end is pale, dashed and named. */
function distribution({ name, counts, edges, open }) {
  if (!counts.length)
    return hint(`Too few users, or values too alike, for the distribution of ${words(name)}.`);
  const meaning = name === "depression" ? "depression: 1 none, 2 moderate, 3 severe" : words(name);
  const total = sum(counts),
    last = counts.length - 1,
    heights = counts.map((n, i) => n / total / (edges[i + 1] - edges[i]));
  const ticksWithin = [edges[open[0] ? 1 : 0], edges[open[1] ? last : last + 1]];
  const { x, y, axes } = frame(
    WIDTH,
    100,
    [meaning, extent(edges)],
    ["density", [0, Math.max(...heights)]],
    { top: 22, ticksWithin },
  );
  const bars = counts.map((n, i) => {
    const end =
      (i === 0 && open[0] && `< ${short(edges[1])}`) ||
      (i === last && open[1] && `≥ ${short(edges[i])}`);
    const [left, right] = [x(edges[i]), x(edges[i + 1])],
      tip = `${end || `${short(edges[i])} to ${short(edges[i + 1])}`}: ${count(n)} windows`;
    const look = end
      ? { "fill-opacity": 0.3, stroke: CHANNELS.status, "stroke-dasharray": "3 2" }
      : { "shape-rendering": "crispEdges" };
    const top = Math.min(y(heights[i]), y(0) - (n ? 1.2 : 0)); // a thin bar must not look like none
    return [
      rect(left, top, right - left, y(0) - top, CHANNELS.status, { tip, ...look }),
      end && note((left + right) / 2, top - 3, end, "middle"),
    ];
  });
  return drawing(
    WIDTH,
    100,
    `Distribution of ${name}`,
    bars,
    axes,
    note(WIDTH - 2, 9, `${count(total)} windows with a value`, "end"),
  );
}

function matrix(side, data, picked) {
  const column = (WIDTH - 8) / side.variables.length,
    total = sum(side.types.map((type) => type.windows));
  const fitted = side.types.slice(1),
    height = TOP + 15 + ROW * fitted.length;
  const ranges = side.variables.map((_, i) =>
    extent(fitted.flatMap((t) => t.boxes[i] ?? []).filter(Number.isFinite)),
  );
  const places = ranges.map((range, i) => scale(range, [10 + i * column, (i + 1) * column - 3]));
  const header = side.variables.map((name, i) => [
    wrap(words(name), Math.floor(column / 5.2), 2).map((part, n) =>
      text(4 + (i + 0.5) * column, 9 + 10 * n, part, { "text-anchor": "middle", "font-size": 10 }),
    ),
    line(10 + i * column, TOP - 3, (i + 1) * column - 3, TOP - 3),
    Number.isFinite(ranges[i][0]) &&
      column > 50 && [
        note(10 + i * column, TOP - 6, brief(ranges[i][0])),
        note((i + 1) * column - 3, TOP - 6, brief(ranges[i][1]), "end"),
      ],
  ]);
  const rows = [...fitted, side.types[0]].map((type, index) => {
    const reserved = index === fitted.length,
      chosen = picked.includes(type.type);
    const stability = data.stability[type.type];
    const tip = () =>
      h(
        "div",
        {},
        h("b", {}, `${type.type}: ${type.name}`),
        hint(
          `${count(type.windows)} windows of ${count(type.users)} users`,
          stability && `; stability ${fixed(stability)}`,
        ),
        !reserved &&
          type.boxes.map(
            (b, i) =>
              b[2] !== null &&
              h(
                "div",
                {},
                `${words(side.variables[i])}: median ${short(b[2])}, quartiles ${short(b[1])} to ${short(b[3])}`,
              ),
          ),
      );
    const press = reserved
      ? {}
      : {
          ...pressable(`type ${type.type}`, `${type.type}: ${type.name}`, () =>
            update({ types: toggled(picked, type.type) }),
          ),
          "aria-pressed": chosen,
        };
    return s(
      "g",
      {
        transform: `translate(0 ${TOP + index * ROW})`,
        "data-value": type.type,
        tip,
        ...press,
        ...lighting([type.type]),
      },
      rect(1, 0, WIDTH - 2, reserved ? 14 : ROW - 1, chosen ? "#d9ecf7" : "#fff", {
        class: "halo",
      }),
      s(
        "text",
        { x: 4, y: 11 },
        s("tspan", { "font-weight": 700 }, type.type),
        ` ${wrap(type.name, 54, 1)}`,
      ),
      note(WIDTH - 3, 11, percent(type.windows / total), "end"),
      !reserved &&
        type.boxes.map((b, i) => b[2] !== null && box(b, places[i], 21, 9, CHANNELS[side.name])),
    );
  });
  return drawing(WIDTH, height, `${side.name} types`, header, rows);
}

export function clusterView(data, state) {
  const picked = list(state.types);
  const sides = data.sides.map((side) => {
    const setting = `${side.name}_types`,
      k = data.choice[setting];
    const own = picked.filter((type) => type[0] === side.name[0]);
    const others = data.choice.merge_types.filter((merge) => merge[0][0] !== side.name[0]);
    return h(
      "div",
      { id: side.name },
      h(
        "div",
        { class: "bar" },
        h("h3", {}, side.name === "proactive" ? "Proactive types" : "Reactive types"),
        slider(`Number of ${side.name} types`, k, (n) =>
          choose({ [setting]: n, merge_types: others, merge_stages: [] }),
        ),
        mergeButton(`Merge ${side.name} types`, own, () =>
          choose({ merge_types: [...data.choice.merge_types, own] }),
        ),
      ),
      diagnostics(
        side.diagnostics,
        k,
        side.types.slice(1).map((type) => type.windows),
        CHANNELS[side.name],
      ),
      matrix(side, data, picked),
    );
  });
  return panel(
    "Behavior Cluster View",
    { table: "behavior_types" },
    distribution(data.status),
    sides,
    hint(
      "Boxes span the quartiles, and whiskers 5% to 95%. At right: each type's share of windows.",
    ),
    !data.sides.some((side) => side.name === "reactive") &&
      hint("The study has too little data on replies, so there are no reactive types."),
  );
}
