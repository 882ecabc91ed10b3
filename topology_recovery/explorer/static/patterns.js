// The Pattern View.
/** @import { Behavior, Pattern } from "./answers.js" */
/** @import { Content, State } from "./types.js" */
import { drawing, moved, note, rect, text } from "./charts.js";
import { chips, GROUPS, NEGATIVE, POSITIVE } from "./colors.js";
import { hint, html, missing, select, table } from "./dom.js";
import { arrows, fixed, impactWords, percent, probability, signed } from "./format.js";
import { panel, traced } from "./panel.js";
import { splitList, toggled, update } from "./state.js";

const MAX_ROWS = 300;
const LAST = Number.MAX_VALUE;
const SHARE_WIDTH = 66;
const BALANCE_WIDTH = 42;

/**
 * The lowest key comes first.
 * @type {Record<string, { label: string, key: (row: Pattern) => number }>}
 */
const SORTS = {
  frequency: {
    label: "most frequent",
    key: (row) => -(row.recovery_users + row.deterioration_users),
  },
  positive: { label: "most positive", key: (row) => -row.positivity },
  negative: { label: "most negative", key: (row) => row.positivity },
  worse: { label: "worst impact", key: (row) => (row.impact === null ? LAST : -row.impact) },
  better: { label: "best impact", key: (row) => row.impact ?? LAST },
  q: { label: "smallest q", key: (row) => row.p_value },
};

/** @param {Pattern} row */
function shareBars(row) {
  const bars = /** @type {const} */ (["recovery", "deterioration"]).map((group, index) => {
    const share = row[`${group}_share`];
    const top = 2 + 12 * index;
    return [
      note(0, top + 8, group[0].toUpperCase()),
      rect(10, top, SHARE_WIDTH * share, 9, GROUPS[group], { class: group }),
      text(13 + SHARE_WIDTH * share, top + 8, percent(share), { "font-size": 10 }),
    ];
  });
  const figure = drawing(104, 25, "Share of each group", bars);
  figure.classList.add("shares");
  return figure;
}

/** @type {(side: string, ratio: number | null, top: number) => Content} */
function balanceBar(side, ratio, top) {
  const label = note(30, top + 8, side, "end");
  if (ratio === null) return [label, note(33, top + 8, "–")];
  const positive = (BALANCE_WIDTH * ratio) / (1 + ratio);
  return [
    label,
    rect(33, top, positive, 9, POSITIVE, { class: side }),
    rect(33 + positive, top, BALANCE_WIDTH - positive, 9, NEGATIVE, {
      stroke: "#fff",
      "stroke-width": 0.6,
    }),
  ];
}

/**
 * The positive and the negative share of the weight, before and after.
 * @param {Pattern} row
 */
function balanceBars(row) {
  const figure = drawing(
    76,
    25,
    "Balance before and after",
    balanceBar("before", row.ratio_before, 2),
    balanceBar("after", row.ratio_after, 14),
  );
  figure.classList.add("balance");
  return figure;
}

/** @param {Pattern} row */
const interval = ({ impact_low: low, impact_high: high }) =>
  low === null ? "no interval" : `${fixed(low, 1)} to ${fixed(high, 1)}`;

/**
 * The list as one figure, for export.
 * @param {Pattern[]} rows
 */
function listFigure(rows) {
  const x = { stages: 4, shares: 110, positivity: 230, balance: 340, impact: 430 };
  const header = [
    note(x.stages, 12, "Stages"),
    note(x.shares, 12, "Recovery, deterioration"),
    note(x.positivity, 12, "Positivity, q"),
    note(x.balance, 12, "Balance"),
    note(x.impact, 12, "Impact, 95% interval"),
  ];
  const lines = rows.map((row, index) => {
    const y = 20 + 28 * index;
    return [
      text(x.stages, y + 16, arrows(row.pattern)),
      moved(x.shares, y, [...shareBars(row).children]),
      text(x.positivity, y + 16, `${signed(row.positivity)}, ${probability(row.q_value)}`),
      moved(x.balance, y, [...balanceBars(row).children]),
      text(x.impact, y + 16, `${signed(row.impact, 1)} ${impactWords(row)}, ${interval(row)}`),
    ];
  });
  return drawing(620, 20 + 28 * rows.length, "Patterns", header, lines);
}

/** @type {(behavior: Behavior, row: Pattern, isChosen: boolean) => Content[]} */
function cells(behavior, row, isChosen) {
  const button = html(
    "button",
    {
      "data-key": `pattern ${row.pattern}`,
      "aria-label": `Pattern ${arrows(row.pattern)}`,
      "aria-pressed": isChosen,
      onclick: () => update({ pattern: isChosen ? null : row.pattern, transition: null }),
    },
    chips(behavior.stages, row.pattern),
  );
  const positivity = [
    html("div", { class: "positivity" }, signed(row.positivity)),
    html("div", { class: "hint q" }, `q ${probability(row.q_value)}`),
  ];
  const size = row.impact !== null && `${signed(row.impact, 1)} `;
  const impact = [
    html("div", { class: "impact" }, size, impactWords(row)),
    html("div", { class: "hint interval" }, interval(row)),
  ];
  return [
    button,
    shareBars(row),
    traced("patterns", positivity),
    balanceBars(row),
    traced("patterns", impact),
  ];
}

/** @type {(behavior: Behavior, rows: Pattern[], selectedPattern: string | undefined) => HTMLElement} */
function patternTable(behavior, rows, selectedPattern) {
  const header = ["Stages", "Share of group", "Positivity", "Balance", "Impact, 95%"];
  const grid = table(
    header,
    rows.map((row) => cells(behavior, row, row.pattern === selectedPattern)),
    2,
  );
  for (const [index, { pattern }] of rows.entries()) {
    const element = grid.tBodies[0].rows[index];
    element.dataset.pattern = pattern;
    element.classList.toggle("selected", pattern === selectedPattern);
  }
  return grid;
}

/** @type {(row: Pattern, state: State) => boolean} */
function passesFilters(row, { has, length }) {
  const stages = row.pattern.split("-");
  if (!splitList(has).every((stage) => stages.includes(stage))) return false;
  if (length === "2+") return row.length > 1;
  return !length || row.length === Number(length);
}

/** @type {(behavior: Behavior, state: State) => HTMLElement} */
function filterBar(behavior, state) {
  const wanted = splitList(state.has);
  const stageButtons = behavior.stages.map(({ stage }) =>
    html(
      "button",
      {
        "aria-pressed": wanted.includes(String(stage)),
        "aria-label": `With stage ${stage}`,
        "data-key": `has ${stage}`,
        onclick: () => update({ has: toggled(wanted, String(stage)) }),
      },
      stage,
    ),
  );
  const exactLengths = Object.fromEntries(behavior.patterns.map(({ length }) => [length, length]));
  const lengths = { "": "any", "2+": "2 or more", ...exactLengths };
  return html(
    "div",
    { class: "bar" },
    html("span", { class: "buttons" }, "With", stageButtons),
    select("Length", lengths, state.length ?? "", (length) => update({ length })),
  );
}

/** @type {(behavior: Behavior, state: State) => HTMLElement} */
export function patternView(behavior, state) {
  if (behavior.no_patterns)
    return panel("Pattern View", { svg: false }, missing(behavior.no_patterns));
  const sort = state.sort && Object.hasOwn(SORTS, state.sort) ? state.sort : "q";
  const { key } = SORTS[sort];
  const rows = behavior.patterns
    .filter((row) => passesFilters(row, state))
    .sort((a, b) => key(a) - key(b))
    .slice(0, MAX_ROWS);
  const sorts = Object.fromEntries(Object.entries(SORTS).map(([name, { label }]) => [name, label]));
  const controls = select("Sort", sorts, sort, (next) => update({ sort: next }));
  return panel(
    "Pattern View",
    { table: "patterns", svg: () => listFigure(rows), controls },
    filterBar(behavior, state),
    html("div", { class: "scroll" }, patternTable(behavior, rows, state.pattern)),
    hint(
      `${rows.length} of ${behavior.patterns.length} patterns. R: recovery; D: deterioration. Balance: positive left, negative right.`,
    ),
  );
}
