// The Pattern View.
import { drawing, note, rect, text } from "./charts.js";
import { GROUPS, NEGATIVE, POSITIVE, chips } from "./colors.js";
import { h, hint, missing, s, select, table } from "./dom.js";
import { arrows, fixed, impactWords, percent, probability, signed } from "./format.js";
import { panel, traced } from "./panel.js";
import { list, toggled, update } from "./state.js";

const MOST_ROWS = 300;
const SORTS = {
  frequency: ["most frequent", (row) => -(row.recovery_users + row.deterioration_users)],
  positive: ["most positive", (row) => -row.positivity],
  negative: ["most negative", (row) => row.positivity],
  worse: ["worst impact", (row) => (row.impact === null ? Number.MAX_VALUE : -row.impact)],
  better: ["best impact", (row) => row.impact ?? Number.MAX_VALUE],
  q: ["smallest q", (row) => row.p_value],
};

function shares(row) {
  const figure = drawing(
    104,
    25,
    "Share of each group",
    Object.entries(GROUPS).map(([group, color], index) => [
      note(0, 10 + 12 * index, group[0].toUpperCase()),
      rect(10, 2 + 12 * index, 66 * row[`${group}_share`], 9, color, { class: group }),
      text(13 + 66 * row[`${group}_share`], 10 + 12 * index, percent(row[`${group}_share`]), {
        "font-size": 10,
      }),
    ]),
  );
  figure.classList.add("shares");
  return figure;
}

/** The positive and the negative share of the weight, before and after. */
function balance(row) {
  const figure = drawing(
    76,
    25,
    "Balance before and after",
    ["before", "after"].map((side, index) => {
      const ratio = row[`ratio_${side}`],
        good = (42 * ratio) / (1 + ratio),
        y = 2 + 12 * index;
      const bars = [
        rect(33, y, good, 9, POSITIVE, { class: side }),
        rect(33 + good, y, 42 - good, 9, NEGATIVE, { stroke: "#fff", "stroke-width": 0.6 }),
      ];
      return [note(30, y + 8, side, "end"), ratio === null ? note(33, y + 8, "–") : bars];
    }),
  );
  figure.classList.add("balance");
  return figure;
}

const interval = (row) =>
  row.impact_low === null
    ? "no interval"
    : `${fixed(row.impact_low, 1)} to ${fixed(row.impact_high, 1)}`;

/** The list as one figure, for export. */
function figure(rows) {
  const columns = [4, 110, 230, 340, 430],
    titles = [
      "Stages",
      "Recovery, deterioration",
      "Positivity, q",
      "Balance",
      "Impact, 95% interval",
    ];
  const placed = (part, x, y) =>
    s("g", { transform: `translate(${x} ${y})` }, [...part.childNodes]);
  return drawing(
    620,
    20 + 28 * rows.length,
    "Patterns",
    titles.map((title, i) => note(columns[i], 12, title)),
    rows.map((row, index) => {
      const y = 20 + 28 * index;
      return [
        text(columns[0], y + 16, arrows(row.pattern)),
        placed(shares(row), columns[1], y),
        text(columns[2], y + 16, `${signed(row.positivity)}, ${probability(row.q_value)}`),
        placed(balance(row), columns[3], y),
        text(columns[4], y + 16, `${signed(row.impact, 1)} ${impactWords(row)}, ${interval(row)}`),
      ];
    }),
  );
}

function cells(data, row, chosen) {
  return [
    h(
      "button",
      {
        "data-key": `pattern ${row.pattern}`,
        "aria-label": `Pattern ${arrows(row.pattern)}`,
        "aria-pressed": chosen,
        onclick: () => update({ pattern: chosen ? null : row.pattern, transition: null }),
      },
      chips(data.stages, row.pattern),
    ),
    shares(row),
    traced("patterns", [
      h("div", { class: "positivity" }, signed(row.positivity)),
      h("div", { class: "hint q" }, `q ${probability(row.q_value)}`),
    ]),
    balance(row),
    traced("patterns", [
      h(
        "div",
        { class: "impact" },
        row.impact !== null && `${signed(row.impact, 1)} `,
        impactWords(row),
      ),
      h("div", { class: "hint interval" }, interval(row)),
    ]),
  ];
}

export function patternView(data, state) {
  if (data.no_patterns) return panel("Pattern View", { svg: false }, missing(data.no_patterns));
  const wanted = list(state.has),
    sort = Object.hasOwn(SORTS, state.sort) ? state.sort : "q",
    key = SORTS[sort][1];
  const fits = (length) =>
    !state.length || (state.length === "2+" ? length > 1 : length === Number(state.length));
  const rows = data.patterns
    .filter(
      (row) => fits(row.length) && wanted.every((stage) => row.pattern.split("-").includes(stage)),
    )
    .sort((a, b) => key(a) - key(b));
  const lengths = {
    "": "any",
    "2+": "2 or more",
    ...Object.fromEntries(data.patterns.map((row) => [row.length, row.length])),
  };
  const filters = h(
    "div",
    { class: "bar" },
    h(
      "span",
      { class: "buttons" },
      "With",
      data.stages.map(({ stage }) =>
        h(
          "button",
          {
            "aria-pressed": wanted.includes(String(stage)),
            "aria-label": `With stage ${stage}`,
            "data-key": `has ${stage}`,
            onclick: () => update({ has: toggled(wanted, String(stage)) }),
          },
          stage,
        ),
      ),
    ),
    select("Length", lengths, state.length ?? "", (length) => update({ length })),
  );
  const shown = rows.slice(0, MOST_ROWS);
  const grid = table(
    ["Stages", "Share of group", "Positivity", "Balance", "Impact, 95%"],
    shown.map((row) => cells(data, row, row.pattern === state.pattern)),
    2,
  );
  shown.forEach((row, index) => {
    grid.tBodies[0].rows[index].dataset.pattern = row.pattern;
    grid.tBodies[0].rows[index].classList.toggle("chosen", row.pattern === state.pattern);
  });
  const controls = select(
    "Sort",
    Object.fromEntries(Object.entries(SORTS).map(([k, [label]]) => [k, label])),
    sort,
    (next) => update({ sort: next }),
  );
  return panel(
    "Pattern View",
    { table: "patterns", svg: () => figure(shown), controls },
    filters,
    h("div", { class: "scroll" }, grid),
    hint(
      `${shown.length} of ${data.patterns.length} patterns. R: recovery; D: deterioration. Balance: positive left, negative right.`,
    ),
  );
}
