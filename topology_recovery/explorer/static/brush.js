// Selecting users by their post count and one feature, with the pointer or with a form.
/** @import { CohortUser, Measure } from "./answers.js" */
/** @import { Point, Range, Scale } from "./types.js" */
import { clamp, extent } from "./arrays.js";
import { pointerPlace, rect } from "./charts.js";
import { INK } from "./colors.js";
import { html, select, setAttributes } from "./dom.js";
import { short } from "./format.js";
import { splitList, update } from "./state.js";

/** @typedef {{ feature: string, posts: Range, values: Range }} Brush */

/** @type {Range} */
const UNBOUNDED = [-Infinity, Infinity];
const SHORTEST_DRAG = 3;

/**
 * An end that is no number is open.
 * @type {(ends: string[]) => Range}
 */
function parseRange(ends) {
  const [low, high] = UNBOUNDED.map((open, end) => {
    const value = Number.parseFloat(ends[end]);
    return Number.isNaN(value) ? open : value;
  });
  return [low, high];
}

/** @type {(text: string | undefined, features: Measure[]) => Brush | null} */
export function parseBrush(text, features) {
  const [name, ...ends] = splitList(text);
  const feature = features.find((each) => each.name === name)?.name;
  if (!feature) return null;
  return { feature, posts: parseRange(ends.slice(0, 2)), values: parseRange(ends.slice(2)) };
}

/** @param {Brush | null} brush */
function setBrush(brush) {
  update({ brush: brush && [brush.feature, ...brush.posts, ...brush.values].join(",") });
}

/** @type {(value: number | null, range: Range) => boolean} */
const isWithin = (value, [low, high]) => value !== null && value >= low && value <= high;

/**
 * Without a brush, everyone is.
 * @type {(user: CohortUser, brush: Brush | null) => boolean}
 */
export const isSelected = (user, brush) =>
  !brush ||
  (isWithin(user.point_count, brush.posts) && isWithin(user[brush.feature], brush.values));

/**
 * The surface to drag on, and the outline of what is selected.
 * @param {string} feature
 * @param {Brush | null} brush
 * @param {object} plot
 * @param {Scale} plot.x
 * @param {Scale} plot.y
 * @param {Range} plot.range the values on the y axis
 * @param {{ left: number, top: number, right: number, bottom: number }} plot.edges
 */
export function brushMarks(feature, brush, { x, y, range, edges }) {
  const { left, top, right, bottom } = edges;
  const outline = rect(0, 0, 0, 0, "#1c212814", { stroke: INK, "pointer-events": "none" });

  /** @type {(corner: Point, opposite: Point) => void} */
  function drawOutline([x1, y1], [x2, y2]) {
    const size = { width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
    setAttributes(outline, { x: Math.min(x1, x2), y: Math.min(y1, y2), ...size });
  }

  /** @type {(posts: number, value: number) => Point} */
  const corner = (posts, value) => [
    clamp(x(Math.max(posts, 1)), [left, right]),
    y(clamp(value, range)),
  ];

  /** @type {(start: Point, end: Point) => Brush | null} */
  function draggedBrush([x1, y1], [x2, y2]) {
    if (Math.hypot(x2 - x1, y2 - y1) < SHORTEST_DRAG) return null;
    const [fewest, most] = extent([x1, x2].map(x.invert)).map(short).map(Number);
    const [lowest, highest] = extent([y1, y2].map(y.invert));
    // Dots beyond the axis are drawn at its end, so a brush that reaches it takes them in.
    const low = lowest <= range[0] ? -Infinity : Number(short(lowest));
    const high = highest >= range[1] ? Infinity : Number(short(highest));
    return { feature, posts: [fewest, most], values: [low, high] };
  }

  if (brush?.feature === feature) {
    drawOutline(corner(brush.posts[0], brush.values[0]), corner(brush.posts[1], brush.values[1]));
  }

  /**
   * Null unless the pointer was pressed here.
   * @type {Point | null}
   */
  let start = null;
  const surface = rect(left, top, right - left, bottom - top, "transparent", {
    class: "surface",
    style: { cursor: "crosshair", touchAction: "none" },
  });
  setAttributes(surface, {
    onpointerdown: (event) => {
      start = pointerPlace(event, surface);
      surface.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => start && drawOutline(start, pointerPlace(event, surface)),
    onpointerup: (event) => {
      if (start) setBrush(draggedBrush(start, pointerPlace(event, surface)));
      start = null;
    },
  });
  return [surface, outline];
}

/** @type {(name: string, range: Range, change: (range: Range) => void) => HTMLElement[]} */
function rangeFields(name, range, change) {
  return ["from", "to"].map((label, end) => {
    const input = html("input", {
      type: "number",
      step: "any",
      "aria-label": `${name} ${label}`,
      "data-key": `${name} ${label}`,
      value: Number.isFinite(range[end]) ? range[end] : "",
    });
    input.addEventListener("change", () =>
      change(parseRange(range.map(String).with(end, input.value))),
    );
    return html("label", {}, label, input);
  });
}

/**
 * The brush as a form, for the keyboard.
 * @type {(features: Measure[], brush: Brush | null) => HTMLElement}
 */
export function brushForm(features, brush) {
  const current = brush ?? { feature: features[0].name, posts: UNBOUNDED, values: UNBOUNDED };
  const titles = Object.fromEntries(features.map(({ name, title }) => [name, title]));
  return html(
    "div",
    { class: "bar" },
    select("Feature", titles, current.feature, (name) => setBrush({ ...current, feature: name })),
    rangeFields("values", current.values, (values) => setBrush({ ...current, values })),
    "Posts",
    rangeFields("posts", current.posts, (posts) => setBrush({ ...current, posts })),
    html("button", { disabled: !brush, onclick: () => setBrush(null) }, "Clear"),
  );
}
