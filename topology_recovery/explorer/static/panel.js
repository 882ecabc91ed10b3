// The frame around a view: its title, its exports, and the way to its lineage.
import { drawing, note, rect } from "./charts.js";
import { h, hint, openDialog } from "./dom.js";
import { count } from "./format.js";
import { address, load, state } from "./state.js";

export function download(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Drawings, one under the other, as a file that stands alone. */
function exportDrawings(drawings, name) {
  let width = 0,
    height = 0;
  const parts = [...drawings].map((original) => {
    const part = original.cloneNode(true),
      size = original.viewBox.baseVal;
    part.removeAttribute("style");
    for (const [key, value] of Object.entries({
      y: height,
      width: size.width,
      height: size.height,
    }))
      part.setAttribute(key, value);
    [width, height] = [Math.max(width, size.width), height + size.height + 8];
    return part;
  });
  const mark =
    document.body.dataset.synthetic === "true" &&
    note(width - 4, height + 6, "Synthetic data", "end");
  const whole = drawing(
    width,
    height + 10,
    name,
    rect(0, 0, width, height + 10, "#fff"),
    parts,
    mark,
  );
  download(`${name}.svg`, new XMLSerializer().serializeToString(whole), "image/svg+xml");
}

export async function showLineage(table) {
  const found = await load("lineage", { table });
  const facts = (asset) => ({
    settings: asset.settings,
    models: asset.models,
    code: asset.code,
    version: asset.version,
    computed: asset.computed_at,
    "Dagster run": asset.dagster_run_id,
    MLflow: asset.mlflow,
    "variables file": asset.facts["variables file"],
  });
  const folded = (title, value, open) =>
    h(
      "details",
      { open },
      h("summary", {}, title),
      h(
        "pre",
        {},
        JSON.stringify(value, (_, v) => v ?? undefined, 2),
      ),
    );
  openDialog(
    `Lineage of ${table}`,
    h(
      "p",
      {},
      `Release ${state().release}: ${count(found.table.rows)} rows, digest ${found.table.digest}.`,
    ),
    state().choice &&
      hint(`Types, stages and patterns on this page are recomputed with ${state().choice}.`),
    found.assets.map((asset, index) => folded(asset.name, facts(asset), index === 0)),
    folded(`${found.files.length} source files`, found.files),
    folded("software", found.software),
  );
}

/** A number that leads to its lineage. */
export const traced = (table, content) =>
  h(
    "button",
    { class: "number", tabindex: -1, title: "Show lineage", onclick: () => showLineage(table) },
    content,
  );

/** `svg` exports the panel's own drawings if true, or else the one that it returns. */
export function panel(title, { table, csv = {}, controls = [], svg = true }, ...content) {
  const link = (label, onclick) =>
    h("button", { class: "link", "aria-label": `${label}: ${title}`, onclick }, label);
  const name = csv?.table ?? table;
  const element = h(
    "section",
    { class: "panel", "aria-label": title },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, title),
      controls,
      svg &&
        link("SVG", () =>
          exportDrawings(
            svg === true ? element.querySelectorAll("svg:not(.counter)") : [svg()],
            name,
          ),
        ),
      table &&
        csv &&
        h(
          "a",
          {
            class: "link",
            download: `${name}.csv`,
            href: address("csv", { table, choice: state().choice, ...csv }),
          },
          "CSV",
        ),
      table && link("Lineage", () => showLineage(table)),
    ),
    content,
  );
  return element;
}
