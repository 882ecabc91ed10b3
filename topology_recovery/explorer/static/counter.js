// Choosing a number of clusters: the slider, and what EMINDS shows beside it.
/** @import { Diagnostic } from "./answers.js" */
import { extent, sum } from "./arrays.js";
import { drawing, line, note, polyline, rect, scale } from "./charts.js";
import { GREY, INK } from "./colors.js";
import { html, svg } from "./dom.js";
import { fixed, percent } from "./format.js";

/** @type {(label: string, k: number, change: (k: number) => void) => HTMLElement} */
export function slider(label, k, change) {
  const readout = html("b", {}, k);
  const input = html("input", {
    type: "range",
    min: 2,
    max: Math.max(10, k),
    value: k,
    "aria-label": label,
    "data-key": label,
  });
  input.addEventListener("input", () => readout.replaceChildren(input.value));
  input.addEventListener("change", () => change(Number(input.value)));
  return html("label", {}, input, readout);
}

/** @type {(rows: Diagnostic[], k: number, right: number) => SVGElement[]} */
function silhouettes(rows, k, right) {
  const scored = rows.flatMap(({ silhouette, ...row }) =>
    silhouette === null ? [] : { ...row, silhouette },
  );
  const x = scale([2, 10], [8, right]);
  const y = scale(extent(scored.map((row) => row.silhouette)), [30, 16]);
  const dots = scored.flatMap((row) => {
    const scores = `silhouette ${fixed(row.silhouette)}, similarity ${fixed(row.similarity)}`;
    const dot = svg("circle", {
      cx: x(row.k),
      cy: y(row.silhouette),
      r: row.k === k ? 4 : 2.5,
      fill: row.k === k ? INK : GREY,
      stroke: "transparent",
      "stroke-width": 8,
      "data-k": row.k,
      tip: `k = ${row.k}: ${scores}, sizes ${row.shares.map(percent).join(", ")}`,
    });
    return [dot, note(x(row.k), 42, row.k, "middle")];
  });
  return [
    polyline(
      scored.map((row) => [x(row.k), y(row.silhouette)]),
      GREY,
    ),
    ...dots,
  ];
}

/** @type {(sizes: number[], color: string, left: number, width: number) => SVGElement[]} */
function sizeBar(sizes, color, left, width) {
  const shares = sizes.map((size) => size / sum(sizes));
  return shares.map((share, index) => {
    const start = left + sum(shares.slice(0, index)) * width;
    const tip = `${percent(share)} of the rows`;
    return rect(start, 18, share * width, 12, color, { stroke: "#fff", tip });
  });
}

/**
 * The silhouette for each k, with the present clusters' similarity and sizes.
 * @param {Diagnostic[]} rows
 * @param {number} k
 * @param {number[]} sizes
 * @param {string} color
 */
export function diagnostics(rows, k, sizes, color, width = 340) {
  const present = rows.find((row) => row.k === k);
  const middle = width / 2;
  const figure = drawing(
    width,
    44,
    "Help in choosing the number of clusters",
    note(2, 9, `silhouette ${fixed(present?.silhouette)}, by k`),
    silhouettes(rows, k, middle - 14),
    line(middle - 4, 2, middle - 4, 42),
    note(middle, 9, `most similar pair ${fixed(present?.similarity)}`),
    sizeBar(sizes, color, middle, middle - 2),
    note(middle, 42, "cluster sizes"),
  );
  figure.classList.add("counter");
  return figure;
}

/** @type {(label: string, picked: string[], merge: () => void) => HTMLElement} */
export function mergeButton(label, picked, merge) {
  const title = "Click two or more, then merge them";
  const disabled = picked.length < 2;
  return html("button", { disabled, "aria-label": label, title, onclick: merge }, "Merge");
}
