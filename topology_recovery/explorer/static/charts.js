// Drawing. Looks are set in attributes, so that an exported SVG needs no style sheet.
/** @import { Attributes, Content, Point, Range, Scale } from "./types.js" */
import { last, required } from "./arrays.js";
import { GREY, INK, RULE } from "./colors.js";
import { svg } from "./dom.js";
import { short } from "./format.js";

const MAX_TICK_STEPS = 6;
const ROUNDING_ERROR = 1e-9;
/** 1, 2, 5, 10, 20, 50 and so on, from 1e-10 to 5e9. */
const ROUND_NUMBERS = Array.from({ length: 20 }, (_, index) => 10 ** (index - 10)).flatMap(
  (power) => [power, 2 * power, 5 * power],
);

/** @type {(width: number, height: number, label: string, ...marks: Content[]) => SVGSVGElement} */
export function drawing(width, height, label, ...marks) {
  const font = { "font-family": "Helvetica, Arial, Liberation Sans, sans-serif", "font-size": 11 };
  const viewBox = `0 0 ${width} ${height}`;
  return svg("svg", { viewBox, role: "group", "aria-label": label, ...font, fill: INK }, marks);
}

/** @type {(x: number, y: number, content: string | number, more?: Attributes) => SVGElement} */
export const text = (x, y, content, more) => svg("text", { x, y, ...more }, content);

/**
 * Small grey text.
 * @param {number} x
 * @param {number} y
 * @param {string | number} content
 * @param {"start" | "middle" | "end"} anchor
 */
export const note = (x, y, content, anchor = "start") =>
  text(x, y, content, { "font-size": 10, fill: GREY, "text-anchor": anchor });

/**
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 * @param {string} fill
 * @param {Attributes} [more]
 */
export const rect = (x, y, width, height, fill, more) =>
  svg("rect", { x, y, width, height, fill, ...more });

/**
 * @param {number} x1
 * @param {number} y1
 * @param {number} x2
 * @param {number} y2
 * @param {string} stroke
 * @param {Attributes} [more]
 */
export const line = (x1, y1, x2, y2, stroke = RULE, more) =>
  svg("line", { x1, y1, x2, y2, stroke, ...more });

/** @type {(points: Point[], stroke: string, more?: Attributes) => SVGElement} */
export const polyline = (points, stroke, more) =>
  svg("polyline", { points: points.join(" "), stroke, fill: "none", "stroke-width": 1.5, ...more });

/** @type {(points: Point[], baseline: number, fill: string) => SVGElement} */
export function area(points, baseline, fill) {
  const [left] = points[0];
  const [right] = last(points);
  return svg("polygon", {
    points: [[left, baseline], ...points, [right, baseline]].join(" "),
    fill,
  });
}

/**
 * Where the pointer is, in the coordinates of this mark.
 * @type {(event: PointerEvent, mark: SVGGraphicsElement) => Point}
 */
export function pointerPlace(event, mark) {
  const fromScreen = required(mark.getScreenCTM()).inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(fromScreen);
  return [x, y];
}

/** @type {(low: number, high: number) => number[]} */
function linearTicks(low, high) {
  const step = ROUND_NUMBERS.find((size) => (high - low) / size <= MAX_TICK_STEPS);
  if (!step) return [];
  const first = Math.ceil(low / step - ROUNDING_ERROR);
  const length = Math.floor(high / step + ROUNDING_ERROR) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/**
 * A scale needs two ends, even for one value or none.
 * @type {(range: Range) => Range}
 */
function widened([low, high]) {
  if (high > low) return [low, high];
  return Number.isFinite(low) ? [low, low + 1] : [0, 1];
}

/** @type {(values: Range, places: [from: number, to: number], logarithmic?: boolean) => Scale} */
export function scale(values, [from, to], logarithmic = false) {
  const [low, high] = widened(values);
  const [transform, restore] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const origin = transform(low);
  const span = transform(high) - origin;
  /** @param {number} value */
  const place = (value) => from + ((to - from) * (transform(value) - origin)) / span;
  /** @param {number} position */
  const invert = (position) => restore(origin + (span * (position - from)) / (to - from));
  const ticks = logarithmic
    ? ROUND_NUMBERS.filter((value) => value >= low && value <= high)
    : linearTicks(low, high);
  return Object.assign(place, { invert, ticks });
}

/**
 * Scales and labelled axes for a plot of this size.
 * @param {number} width
 * @param {number} height
 * @param {[label: string, values: Range]} xAxis
 * @param {[label: string, values: Range]} yAxis
 * @param {{ logX?: boolean, top?: number, right?: number, ticksWithin?: Range }} options
 */
export function frame(width, height, [xLabel, xValues], [yLabel, yValues], options = {}) {
  const { logX = false, top = 10, right = 14, ticksWithin = [-Infinity, Infinity] } = options;
  const left = 48;
  const bottom = height - 32;
  const x = scale(xValues, [left + 4, width - right], logX);
  const y = scale(yValues, [bottom - 4, top]);
  const xTicks = x.ticks.filter(
    (tick) => tick >= ticksWithin[0] - ROUNDING_ERROR && tick <= ticksWithin[1] + ROUNDING_ERROR,
  );
  const yTicks = y.ticks.filter((_, index) => height > 130 || index % 2 === 0);
  const axes = [
    line(left, bottom, width - right, bottom, GREY),
    line(left, top, left, bottom, GREY),
    xTicks.map((tick) => [
      line(x(tick), bottom, x(tick), bottom + 3, GREY),
      note(x(tick), bottom + 13, short(tick), "middle"),
    ]),
    yTicks.map((tick) => [
      line(left - 3, y(tick), left, y(tick), GREY),
      note(left - 5, y(tick) + 3, short(tick), "end"),
    ]),
    text((left + width - right) / 2, height - 4, xLabel, { "text-anchor": "middle" }),
    text(0, 0, yLabel, {
      "text-anchor": "middle",
      transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`,
    }),
  ];
  return { x, y, axes };
}

/**
 * A box plot along x, or along y if `upright`.
 * @param {number[]} quantiles five of them
 * @param {Scale} place
 * @param {number} middle
 * @param {number} thickness
 * @param {string} fill
 */
export function box(quantiles, place, middle, thickness, fill, upright = false) {
  const [low, lowerQuartile, median, upperQuartile, high] = quantiles.map(place);
  const start = Math.min(lowerQuartile, upperQuartile);
  const edge = middle - thickness / 2;
  return svg(
    "g",
    { transform: upright && "matrix(0 1 1 0 0 0)" },
    line(low, middle, high, middle, GREY),
    rect(start, edge, Math.abs(upperQuartile - lowerQuartile), thickness, fill),
    line(median, edge, median, edge + thickness, INK, { "stroke-width": 1.5 }),
  );
}

/** @type {(x: number, y: number, content: Content) => SVGElement} */
export const moved = (x, y, content) => svg("g", { transform: `translate(${x} ${y})` }, content);

/** @type {(x: number, y: number, entries: [string, SVGElement][], gap: number) => SVGElement[]} */
export const legend = (x, y, entries, gap) =>
  entries.map(([label, mark], index) => moved(x + index * gap, y, [mark, note(14, 4, label)]));
