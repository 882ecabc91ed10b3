// A stage's glyph, in statistical or temporal mode.
/** @import { Behavior, Stage, StageLink } from "./answers.js" */
/** @import { Point } from "./types.js" */
import { last, required } from "./arrays.js";
import { area, drawing, line, note, rect, text } from "./charts.js";
import { CHANNELS, GREY, INK, RULE, stageColor } from "./colors.js";
import { svg } from "./dom.js";
import { count, percent, signed, wrap } from "./format.js";
import { lighting } from "./highlight.js";

/**
 * A level or a type.
 * @typedef {{ value: string, name: string, color: string, y: number }} Row
 */

export const GLYPH_WIDTH = 166;
const HEADER_HEIGHT = 62;
const ROW_HEIGHT = 12.5;
const CHANNEL_GAP = 6;
const PLOT_RIGHT = 158;
const POSITIONS = 5;

/**
 * The temporal mode has no links, and takes their room.
 * @param {boolean} temporal
 */
const plotLeft = (temporal) => (temporal ? 68 : 88);

/** @type {(stage: Stage, link: StageLink) => string} */
const linkId = (stage, link) => `${stage.stage} ${link.values}`;

/**
 * Levels and types, in the order of the cluster view.
 * @type {(behavior: Behavior) => Row[]}
 */
export function glyphRows({ levels, status, sides }) {
  const levelRows = levels.map((level) => ({
    value: level,
    name: `${status.name} ${level}`,
    color: CHANNELS.status,
  }));
  const typeRows = sides.map((side) => {
    const [reserved, ...fitted] = side.types;
    return [...fitted, reserved].map(({ type, name }) => ({
      value: type,
      name: `${type}: ${name}`,
      color: CHANNELS[side.name],
    }));
  });
  const rows = [];
  let y = HEADER_HEIGHT;
  for (const channel of [levelRows, ...typeRows]) {
    for (const row of channel) {
      rows.push({ ...row, y });
      y += ROW_HEIGHT;
    }
    y += CHANNEL_GAP;
  }
  return rows;
}

/** @param {Behavior} behavior */
export const glyphHeight = (behavior) => last(glyphRows(behavior)).y + ROW_HEIGHT + 16;

/** @type {(stage: Stage, rows: Row[]) => SVGElement[]} */
function drawLinks(stage, rows) {
  /** @param {string} value */
  const rowMiddle = (value) => required(rows.find((row) => row.value === value)).y + ROW_HEIGHT / 2;
  const links = stage.links.map((link) => {
    const dots = link.values.map(rowMiddle);
    return { link, dots, span: last(dots) - dots[0] };
  });
  // The farther apart its ends, the farther out a link runs.
  return links
    .sort((a, b) => a.span - b.span)
    .map(({ link, dots }, index) => {
      const x = 26.5 - index * 6.5;
      const circles = dots.map((y) => `M${x - 1.5} ${y}a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0 -3 0`);
      return svg("path", {
        d: `M${x} ${dots[0]}V${last(dots)}${circles.join("")}`,
        fill: GREY,
        stroke: GREY,
        "stroke-width": 1 + 4 * link.share,
        "data-link": linkId(stage, link),
        tip: `${link.values.join(" + ")}: together in ${percent(link.share)} of this stage's windows`,
        ...lighting(link.values, [linkId(stage, link)]),
      });
    });
}

/**
 * @param {Stage} stage
 * @param {Row} row
 * @param {{ temporal: boolean, differs: boolean, focusable: boolean }} options
 */
function drawRow(stage, { value, name, color, y }, { temporal, differs, focusable }) {
  const [overall, ...byPosition] =
    stage.shares[value] ?? Array.from({ length: 1 + POSITIONS }, () => 0);
  const left = plotLeft(temporal);
  const width = PLOT_RIGHT - left;
  const baseline = y + ROW_HEIGHT - 1;
  /** @type {Point[]} */
  const course = byPosition.map((share, position) => [
    left + (position * width) / (POSITIONS - 1),
    baseline - share * (ROW_HEIGHT - 1.5),
  ]);
  const plot = temporal
    ? area(course, baseline, color)
    : rect(left, y + 1, width * overall, ROW_HEIGHT - 2, color, { class: "share" });

  const links = stage.links.filter((link) => link.values.includes(value));
  const related = [value, ...links.flatMap((link) => link.values)];
  const tip = `${name}: ${temporal ? byPosition.map(percent).join(", ") : percent(overall)}`;
  const attributes = {
    "data-value": value,
    class: differs && "differs",
    tip,
    tabindex: focusable ? 0 : null,
    "aria-label": tip,
    ...lighting(
      related,
      links.map((link) => linkId(stage, link)),
    ),
  };
  return svg(
    "g",
    attributes,
    rect(left - 55, y, width + 57, ROW_HEIGHT, "#fff", { class: "halo" }),
    text(left - 3, y + 9.5, value, {
      "text-anchor": "end",
      "font-size": 9.5,
      "font-weight": differs && 700,
    }),
    rect(left, y + 1, width, ROW_HEIGHT - 2, "#f1f3f6", { stroke: differs && INK }),
    plot,
  );
}

/**
 * @param {Behavior} behavior
 * @param {Stage} stage
 * @param {{ temporal?: boolean, picked?: boolean, differing?: string[] }} options `differing` are
 *   the levels and types to set in bold
 */
export function glyph(behavior, stage, { temporal = false, picked = false, differing = [] } = {}) {
  const rows = glyphRows(behavior);
  const { fill, ink } = stageColor(behavior.stages, stage.stage);
  const bottom = glyphHeight(behavior) - 5;
  return [
    rect(1, 1, GLYPH_WIDTH - 5, bottom + 3, "#fff", {
      rx: 4,
      stroke: picked ? INK : RULE,
      "stroke-width": picked ? 2 : 1,
    }),
    rect(2, 2, GLYPH_WIDTH - 7, 17, fill, { rx: 3 }),
    text(7, 15, `Stage ${stage.stage}`, { fill: ink, "font-weight": 700, "font-size": 12 }),
    stage.positivity !== null &&
      text(GLYPH_WIDTH - 10, 15, `positivity ${signed(stage.positivity)}`, {
        fill: ink,
        "text-anchor": "end",
        "font-size": 10,
      }),
    wrap(stage.name, 30, 2).map((part, index) =>
      text(7, 32 + 11 * index, part, { "font-size": 10.5 }),
    ),
    note(7, 55, `${count(stage.users)} users, ${count(stage.segments)} segments`),
    line(7, 59, GLYPH_WIDTH - 10, 59),
    rows.map((row) =>
      drawRow(stage, row, { temporal, differs: differing.includes(row.value), focusable: picked }),
    ),
    !temporal && drawLinks(stage, rows),
    note(plotLeft(temporal), bottom, temporal ? "start" : "0"),
    note(PLOT_RIGHT, bottom, temporal ? "end" : "100%", "end"),
  ];
}

/** @type {(behavior: Behavior, number: number) => SVGElement} */
export function smallGlyph(behavior, number) {
  const stage = required(behavior.stages.find((each) => each.stage === number));
  return drawing(GLYPH_WIDTH, glyphHeight(behavior), `Stage ${number}`, glyph(behavior, stage));
}
