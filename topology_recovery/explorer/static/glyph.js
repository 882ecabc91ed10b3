// A stage's glyph, in statistical or temporal mode.
import { area, drawing, line, note, rect, text } from "./charts.js";
import { CHANNELS, GREY, INK, stageColor } from "./colors.js";
import { s } from "./dom.js";
import { count, percent, signed, wrap } from "./format.js";
import { lighting } from "./highlight.js";

export const GLYPH_WIDTH = 166;
const ROW = 12.5,
  TOP = 62,
  GAP = 6,
  LABELS = 88,
  PLOT = 70;

/** Levels and types, in the order of the cluster view. */
export function glyphRows(data) {
  const bands = [
    ["status", data.levels.map((value) => ({ value, name: `${data.status.name} ${value}` }))],
  ];
  for (const { name, types } of data.sides) {
    bands.push([
      name,
      [...types.slice(1), types[0]].map((type) => ({
        value: type.type,
        name: `${type.type}: ${type.name}`,
      })),
    ]);
  }
  let y = TOP - GAP;
  return bands.flatMap(([channel, rows]) => {
    y += GAP;
    return rows.map((row) => ({ ...row, channel, y: (y += ROW) - ROW }));
  });
}

export const glyphHeight = (rows) => rows.at(-1).y + ROW + 16;

function links(stage, rows) {
  const heights = (link) =>
    link.values.map((value) => rows.find((row) => row.value === value).y + ROW / 2);
  const span = (link) => heights(link).at(-1) - heights(link)[0];
  // The farther apart its ends, the farther out a link runs.
  return stage.links
    .toSorted((a, b) => span(a) - span(b))
    .map((link, index) => {
      const ys = heights(link),
        x = 26.5 - index * 6.5,
        id = `${stage.stage} ${link.values}`;
      return s("path", {
        d: `M${x} ${ys[0]}V${ys.at(-1)}${ys.map((y) => `M${x - 1.5} ${y}a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0 -3 0`).join("")}`,
        fill: GREY,
        stroke: GREY,
        "stroke-width": 1 + 4 * link.share,
        "data-link": id,
        tip: `${link.values.join(" + ")}: together in ${percent(link.share)} of this stage's windows`,
        ...lighting(link.values, [id]),
      });
    });
}

function row(stage, { value, name, channel, y }, temporal, differs, focusable) {
  const shares = stage.shares[value] ?? Array(6).fill(0),
    color = CHANNELS[channel];
  const related = stage.links.filter((link) => link.values.includes(value));
  const left = temporal ? LABELS - 20 : LABELS,
    width = temporal ? PLOT + 20 : PLOT;
  const course = shares
    .slice(1)
    .map((share, i) => [left + (i * width) / 4, y + ROW - 1 - share * (ROW - 1.5)]);
  const tip = `${name}: ${temporal ? shares.slice(1).map(percent).join(", ") : percent(shares[0])}`;
  return s(
    "g",
    {
      "data-value": value,
      class: differs && "differs",
      tip,
      tabindex: focusable && 0,
      "aria-label": tip,
      ...lighting(
        [value, ...related.flatMap((link) => link.values)],
        related.map((link) => `${stage.stage} ${link.values}`),
      ),
    },
    rect(left - 55, y, width + 57, ROW, "#fff", { class: "halo" }),
    text(left - 3, y + 9.5, value, {
      "text-anchor": "end",
      "font-size": 9.5,
      "font-weight": differs && 700,
    }),
    rect(left, y + 1, width, ROW - 2, "#f1f3f6", { stroke: differs && INK }),
    temporal
      ? area(course, y + ROW - 1, color)
      : rect(left, y + 1, width * shares[0], ROW - 2, color, { class: "share" }),
  );
}

export function glyph(data, stage, { temporal = false, differing = [], chosen = false } = {}) {
  const rows = glyphRows(data),
    { fill, ink } = stageColor(data.stages, stage.stage),
    bottom = glyphHeight(rows) - 5;
  const ends = temporal
    ? [
        [LABELS - 20, "start"],
        [LABELS + PLOT, "end"],
      ]
    : [
        [LABELS, "0"],
        [LABELS + PLOT, "100%"],
      ];
  return [
    rect(1, 1, GLYPH_WIDTH - 5, bottom + 3, "#fff", {
      rx: 4,
      stroke: chosen ? INK : "#d5dae1",
      "stroke-width": chosen ? 2 : 1,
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
    rows.map((each) => row(stage, each, temporal, differing.includes(each.value), chosen)),
    !temporal && links(stage, rows),
    note(ends[0][0], bottom, ends[0][1]),
    note(ends[1][0], bottom, ends[1][1], "end"),
  ];
}

export const smallGlyph = (data, number) =>
  drawing(
    GLYPH_WIDTH,
    glyphHeight(glyphRows(data)),
    `Stage ${number}`,
    glyph(
      data,
      data.stages.find((stage) => stage.stage === Number(number)),
    ),
  );
