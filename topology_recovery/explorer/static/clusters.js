// The Behavior Cluster View.
/** @import { Behavior, BehaviorType, Histogram, Side } from "./answers.js" */
/** @import { Content, Range, State } from "./types.js" */
import { extent, sum } from "./arrays.js";
import { box, drawing, frame, line, note, rect, scale, text } from "./charts.js";
import { CHANNELS } from "./colors.js";
import { diagnostics, mergeButton, slider } from "./counter.js";
import { hint, html, pressable, svg } from "./dom.js";
import { count, fixed, percent, short, words, wrap } from "./format.js";
import { lighting } from "./highlight.js";
import { panel } from "./panel.js";
import { changeChoice, splitList, toggled, update } from "./state.js";

const WIDTH = 340;
const ROW_HEIGHT = 31;
const HEADER_HEIGHT = 38;
const CHARACTER_WIDTH = 5.2;
const OPEN_BIN = { "fill-opacity": 0.3, stroke: CHANNELS.status, "stroke-dasharray": "3 2" };
const CLOSED_BIN = { "shape-rendering": "crispEdges" };

/** @param {number} value */
const twoDigits = (value) => Number(Number(value.toFixed(2)).toPrecision(2));

/**
 * @param {number[] | null[]} quantiles
 * @returns {quantiles is number[]}
 */
const isObserved = (quantiles) => quantiles[0] !== null;

/** @type {(histogram: Histogram, bin: number) => string | null} */
function openEndName({ counts, edges, open: [openBelow, openAbove] }, bin) {
  if (openBelow && bin === 0) return `< ${short(edges[1])}`;
  if (openAbove && bin === counts.length - 1) return `≥ ${short(edges[bin])}`;
  return null;
}

/**
 * Bins differ in width, so a bar's area is its share. An open end is pale, dashed and named.
 * @param {Behavior["status"]} histogram
 */
function distribution(histogram) {
  if (!("edges" in histogram)) {
    return hint(
      `Too few users, or values too alike, for the distribution of ${words(histogram.name)}.`,
    );
  }
  const {
    name,
    counts,
    edges,
    open: [openBelow, openAbove],
  } = histogram;
  const meaning = name === "depression" ? "depression: 1 none, 2 moderate, 3 severe" : words(name);
  const total = sum(counts);
  const densities = counts.map((windows, bin) => windows / total / (edges[bin + 1] - edges[bin]));
  /** @type {Range} */
  const ticksWithin = [edges[openBelow ? 1 : 0], edges[counts.length - (openAbove ? 1 : 0)]];
  const { x, y, axes } = frame(
    WIDTH,
    100,
    [meaning, extent(edges)],
    ["density", [0, Math.max(...densities)]],
    { top: 22, ticksWithin },
  );
  const bars = counts.map((windows, bin) => {
    const openEnd = openEndName(histogram, bin);
    const [low, high] = edges.slice(bin);
    const interval = openEnd ?? `${short(low)} to ${short(high)}`;
    const tip = `${interval}: ${count(windows)} windows`;
    const leastHeight = windows ? 1.2 : 0; // a thin bar must not look like none
    const top = Math.min(y(densities[bin]), y(0) - leastHeight);
    const look = openEnd ? OPEN_BIN : CLOSED_BIN;
    return [
      rect(x(low), top, x(high) - x(low), y(0) - top, CHANNELS.status, { tip, ...look }),
      openEnd && note((x(low) + x(high)) / 2, top - 3, openEnd, "middle"),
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

/** @type {(variable: string, values: Range, left: number, width: number) => Content} */
function columnHeader(variable, [low, high], left, width) {
  const [start, end] = [left + 10, left + width - 3];
  const title = wrap(words(variable), Math.floor(width / CHARACTER_WIDTH), 2).map((part, row) =>
    text(left + 4 + width / 2, 9 + 10 * row, part, { "text-anchor": "middle", "font-size": 10 }),
  );
  const showsRange = Number.isFinite(low) && width > 50;
  return [
    title,
    line(start, HEADER_HEIGHT - 3, end, HEADER_HEIGHT - 3),
    showsRange && [
      note(start, HEADER_HEIGHT - 6, twoDigits(low)),
      note(end, HEADER_HEIGHT - 6, twoDigits(high), "end"),
    ],
  ];
}

/**
 * @param {BehaviorType} type
 * @param {{ variable: string, quantiles: number[] }[]} boxes
 * @param {number | undefined} stability
 */
function typeTip(type, boxes, stability) {
  const size = `${count(type.windows)} windows of ${count(type.users)} users`;
  const medians = boxes.map(({ variable, quantiles }) => {
    const [, lower, median, upper] = quantiles.map(short);
    return html("div", {}, `${words(variable)}: median ${median}, quartiles ${lower} to ${upper}`);
  });
  return html(
    "div",
    {},
    html("b", {}, `${type.type}: ${type.name}`),
    hint(size, stability !== undefined && `; stability ${fixed(stability)}`),
    medians,
  );
}

/**
 * A row for each type, and a box for each of its variables.
 * @type {(behavior: Behavior, side: Side, picked: string[]) => SVGElement}
 */
function typeMatrix(behavior, side, picked) {
  const [reserved, ...fitted] = side.types;
  const totalWindows = sum(side.types.map((type) => type.windows));
  const width = (WIDTH - 8) / side.variables.length;
  const columns = side.variables.map((variable, column) => {
    const quantiles = fitted.map((type) => type.boxes[column] ?? []).filter(isObserved);
    const values = extent(quantiles.flat());
    const left = column * width;
    const x = scale(values, [left + 10, left + width - 3]);
    return { variable, x, header: columnHeader(variable, values, left, width) };
  });
  const rows = [...fitted, reserved].map((type, row) => {
    const id = type.type;
    const isFitted = type !== reserved;
    const isPicked = picked.includes(id);
    const boxes = (isFitted ? type.boxes : []).flatMap((quantiles, column) =>
      isObserved(quantiles) ? { ...columns[column], quantiles } : [],
    );
    const pick = () => update({ types: toggled(picked, id) });
    const attributes = {
      transform: `translate(0 ${HEADER_HEIGHT + row * ROW_HEIGHT})`,
      "data-value": id,
      tip: () => typeTip(type, boxes, behavior.stability[id]),
      ...(isFitted && {
        ...pressable(`type ${id}`, `${id}: ${type.name}`, pick),
        "aria-pressed": isPicked,
      }),
      ...lighting([id]),
    };
    return svg(
      "g",
      attributes,
      rect(1, 0, WIDTH - 2, isFitted ? ROW_HEIGHT - 1 : 14, isPicked ? "#d9ecf7" : "#fff", {
        class: "halo",
      }),
      svg(
        "text",
        { x: 4, y: 11 },
        svg("tspan", { "font-weight": 700 }, id),
        ` ${wrap(type.name, 54, 1)}`,
      ),
      note(WIDTH - 3, 11, percent(type.windows / totalWindows), "end"),
      boxes.map(({ quantiles, x }) => box(quantiles, x, 21, 9, CHANNELS[side.name])),
    );
  });
  const height = HEADER_HEIGHT + 15 + ROW_HEIGHT * fitted.length;
  return drawing(
    WIDTH,
    height,
    `${side.name} types`,
    columns.map(({ header }) => header),
    rows,
  );
}

/** @type {(behavior: Behavior, side: Side, picked: string[]) => HTMLElement} */
function sideSection(behavior, side, picked) {
  const setting = /** @type {const} */ (`${side.name}_types`);
  const { [setting]: k, merge_types: merges } = behavior.choice;
  /**
   * Types are p1, p2, ... and r1, r2, ...
   * @param {string} type
   */
  const isOfSide = (type) => type[0] === side.name[0];
  const pickedHere = picked.filter(isOfSide);
  const otherSideMerges = merges.filter(([type]) => !isOfSide(type));
  const bar = html(
    "div",
    { class: "bar" },
    html("h3", {}, side.name === "proactive" ? "Proactive types" : "Reactive types"),
    slider(`Number of ${side.name} types`, k, (types) =>
      changeChoice({ [setting]: types, merge_types: otherSideMerges, merge_stages: [] }),
    ),
    mergeButton(`Merge ${side.name} types`, pickedHere, () =>
      changeChoice({ merge_types: [...merges, pickedHere] }),
    ),
  );
  const sizes = side.types.slice(1).map((type) => type.windows);
  return html(
    "div",
    { id: side.name },
    bar,
    diagnostics(side.diagnostics, k, sizes, CHANNELS[side.name]),
    typeMatrix(behavior, side, picked),
  );
}

/** @type {(behavior: Behavior, state: State) => HTMLElement} */
export function clusterView(behavior, state) {
  const hasReplies = behavior.sides.some((side) => side.name === "reactive");
  return panel(
    "Behavior Cluster View",
    { table: "behavior_types" },
    distribution(behavior.status),
    behavior.sides.map((side) => sideSection(behavior, side, splitList(state.types))),
    hint(
      "Boxes span the quartiles, and whiskers 5% to 95%. At right: each type's share of windows.",
    ),
    !hasReplies &&
      hint("The study has too little data on replies, so there are no reactive types."),
  );
}
