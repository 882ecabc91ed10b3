// Drawing. Looks are set in attributes, so that an exported SVG needs no style sheet.
import { GREY, INK, RULE } from "./colors.js";
import { s } from "./dom.js";
import { short } from "./format.js";

export const drawing = (width, height, label, ...marks) =>
  s(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "group",
      "aria-label": label,
      "font-family": "Helvetica, Arial, Liberation Sans, sans-serif",
      "font-size": 11,
      fill: INK,
    },
    marks,
  );

export const text = (x, y, content, attributes = {}) =>
  s("text", { x, y, ...attributes }, String(content));
export const note = (x, y, content, anchor = "start") =>
  text(x, y, content, { "font-size": 10, fill: GREY, "text-anchor": anchor });
export const rect = (x, y, width, height, fill, attributes = {}) =>
  s("rect", { x, y, width, height, fill, ...attributes });
export const line = (x1, y1, x2, y2, stroke = RULE, attributes = {}) =>
  s("line", { x1, y1, x2, y2, stroke, ...attributes });
export const polyline = (points, stroke, attributes = {}) =>
  s("polyline", {
    points: points.join(" "),
    stroke,
    fill: "none",
    "stroke-width": 1.5,
    ...attributes,
  });
export const area = (points, base, fill) =>
  s("polygon", {
    points: [[points[0][0], base], ...points, [points.at(-1)[0], base]].join(" "),
    fill,
  });

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const extent = (values) =>
  values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

export function quantile(sorted, share) {
  const at = share * (sorted.length - 1),
    below = Math.floor(at);
  return sorted[below] + (sorted[Math.ceil(at)] - sorted[below]) * (at - below);
}

export function scale([low, high], [from, to], logarithmic = false) {
  if (!(high > low)) [low, high] = Number.isFinite(low) ? [low, low + 1] : [0, 1];
  const [bend, unbend] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const place = (value) =>
    from + ((to - from) * (bend(value) - bend(low))) / (bend(high) - bend(low));
  place.invert = (at) => unbend(bend(low) + ((bend(high) - bend(low)) * (at - from)) / (to - from));
  const round = [1, 2, 5]
    .flatMap((m) => Array.from({ length: 20 }, (_, p) => m * 10 ** (p - 10)))
    .sort((a, b) => a - b);
  const step = round.find((size) => (high - low) / size <= 6),
    first = Math.ceil(low / step - 1e-9);
  place.ticks = logarithmic
    ? round.filter((value) => value >= low && value <= high)
    : Array.from(
        { length: Math.floor(high / step + 1e-9) - first + 1 },
        (_, i) => (first + i) * step,
      );
  return place;
}

/** Scales and labelled axes for a plot of this size. */
export function frame(
  width,
  height,
  [xLabel, xs],
  [yLabel, ys],
  { logX = false, top = 10, right = 14, ticksWithin = [-Infinity, Infinity] } = {},
) {
  const left = 48,
    bottom = height - 32;
  const x = scale(xs, [left + 4, width - right], logX),
    y = scale(ys, [bottom - 4, top]);
  const xTicks = x.ticks.filter((t) => t >= ticksWithin[0] - 1e-9 && t <= ticksWithin[1] + 1e-9);
  const yTicks = y.ticks.filter((_, index) => height > 130 || index % 2 === 0);
  const axes = [
    line(left, bottom, width - right, bottom, GREY),
    line(left, top, left, bottom, GREY),
    xTicks.map((t) => [
      line(x(t), bottom, x(t), bottom + 3, GREY),
      note(x(t), bottom + 13, short(t), "middle"),
    ]),
    yTicks.map((t) => [
      line(left - 3, y(t), left, y(t), GREY),
      note(left - 5, y(t) + 3, short(t), "end"),
    ]),
    text((left + width - right) / 2, height - 4, xLabel, { "text-anchor": "middle" }),
    text(0, 0, yLabel, {
      "text-anchor": "middle",
      transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`,
    }),
  ];
  return { x, y, axes };
}

/** A box plot of five quantiles, along x, or along y if `upright`. */
export function box(quantiles, place, middle, thickness, fill, upright = false) {
  const [a, b, c, d, e] = quantiles.map(place),
    edge = middle - thickness / 2;
  return s(
    "g",
    { transform: upright && "matrix(0 1 1 0 0 0)" },
    line(a, middle, e, middle, GREY),
    rect(Math.min(b, d), edge, Math.abs(d - b), thickness, fill),
    line(c, edge, c, edge + thickness, INK, { "stroke-width": 1.5 }),
  );
}

export const legend = (x, y, entries, gap) =>
  entries.map(([label, mark], index) =>
    s("g", { transform: `translate(${x + index * gap} ${y})` }, mark, note(14, 4, label)),
  );
