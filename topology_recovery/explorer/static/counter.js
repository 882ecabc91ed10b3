// Choosing a number of clusters: the slider, and what EMINDS shows beside it.
import { drawing, extent, line, note, polyline, rect, scale, sum } from "./charts.js";
import { GREY, INK } from "./colors.js";
import { h, s } from "./dom.js";
import { fixed, percent } from "./format.js";

export function slider(label, k, change) {
  const shown = h("b", {}, k);
  return h(
    "label",
    {},
    h("input", {
      type: "range",
      min: 2,
      max: Math.max(10, k),
      value: k,
      "aria-label": label,
      "data-key": label,
      oninput: (event) => shown.replaceChildren(event.target.value),
      onchange: (event) => change(Number(event.target.value)),
    }),
    shown,
  );
}

/** The silhouette for each k, with the present clusters' similarity and sizes. */
export function diagnostics(rows, k, sizes, color, width = 340) {
  const known = rows.filter((row) => row.silhouette !== null),
    own = rows.find((row) => row.k === k);
  const middle = width / 2,
    x = scale([2, 10], [8, middle - 14]);
  const y = scale(extent(known.map((row) => row.silhouette)), [30, 16]);
  let left = middle;
  const parts = sizes.map((size) => {
    const share = size / sum(sizes),
      length = share * (width - middle - 2);
    left += length;
    return rect(left - length, 18, length, 12, color, {
      stroke: "#fff",
      tip: `${percent(share)} of the rows`,
    });
  });
  const figure = drawing(
    width,
    44,
    "Help in choosing the number of clusters",
    note(2, 9, `silhouette ${fixed(own?.silhouette)}, by k`),
    polyline(
      known.map((row) => [x(row.k), y(row.silhouette)]),
      GREY,
    ),
    known.map((row) => [
      s("circle", {
        cx: x(row.k),
        cy: y(row.silhouette),
        r: row.k === k ? 4 : 2.5,
        fill: row.k === k ? INK : GREY,
        stroke: "transparent",
        "stroke-width": 8,
        "data-k": row.k,
        tip: `k = ${row.k}: silhouette ${fixed(row.silhouette)}, similarity ${fixed(row.similarity)}, sizes ${row.shares.map(percent).join(", ")}`,
      }),
      note(x(row.k), 42, row.k, "middle"),
    ]),
    line(middle - 4, 2, middle - 4, 42),
    note(middle, 9, `most similar pair ${fixed(own?.similarity)}`),
    parts,
    note(middle, 42, "cluster sizes"),
  );
  figure.classList.add("counter");
  return figure;
}

export const mergeButton = (label, chosen, merge) =>
  h(
    "button",
    {
      disabled: chosen.length < 2,
      "aria-label": label,
      title: "Click two or more, then merge them",
      onclick: merge,
    },
    "Merge",
  );
