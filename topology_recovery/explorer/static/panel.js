// The frame around a view: its title, its exports, and the way to its lineage.
/** @import { Asset } from "./answers.js" */
/** @import { Content } from "./types.js" */
import { drawing, note, rect } from "./charts.js";
import { hint, html, openDialog, setAttributes, setContent } from "./dom.js";
import { count } from "./format.js";
import { address, load } from "./requests.js";
import { currentState } from "./state.js";

/** @type {(name: string, content: string, type: string) => void} */
export function download(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Drawings, one under the other, as a file that stands alone.
 * @type {(drawings: SVGSVGElement[], name: string) => void}
 */
function exportDrawings(drawings, name) {
  let width = 0;
  let height = 0;
  const copies = drawings.map((original) => {
    const copy = document.importNode(original, true);
    const size = original.viewBox.baseVal;
    copy.removeAttribute("style");
    setAttributes(copy, { y: height, width: size.width, height: size.height });
    width = Math.max(width, size.width);
    height += size.height + 8;
    return copy;
  });
  const isSynthetic = document.body.dataset.synthetic === "true";
  const warning = isSynthetic && note(width - 4, height + 6, "Synthetic data", "end");
  const background = rect(0, 0, width, height + 10, "#fff");
  const sheet = drawing(width, height + 10, name, background, copies, warning);
  download(`${name}.svg`, new XMLSerializer().serializeToString(sheet), "image/svg+xml");
}

/** @param {Asset} asset */
const assetFacts = (asset) => ({
  settings: asset.settings,
  models: asset.models,
  code: asset.code,
  version: asset.version,
  computed: asset.computed_at,
  "Dagster run": asset.dagster_run_id,
  MLflow: asset.mlflow,
  "variables file": asset.facts["variables file"],
});

/** @type {(title: string, facts: unknown, open?: boolean) => HTMLElement} */
function foldedFacts(title, facts, open) {
  const withoutNulls = JSON.stringify(facts, (_key, value) => value ?? undefined, 2);
  return html("details", { open }, html("summary", {}, title), html("pre", {}, withoutNulls));
}

/** @param {string} table */
async function showLineage(table) {
  const lineage = await load("lineage", { table });
  const { release, choice } = currentState();
  const { rows, digest } = lineage.table;
  openDialog(
    `Lineage of ${table}`,
    html("p", {}, `Release ${release}: ${count(rows)} rows, digest ${digest}.`),
    choice && hint(`Types, stages and patterns on this page are recomputed with ${choice}.`),
    lineage.assets.map((asset, index) => foldedFacts(asset.name, assetFacts(asset), index === 0)),
    foldedFacts(`${lineage.files.length} source files`, lineage.files),
    foldedFacts("software", lineage.software),
  );
}

/**
 * A number that leads to its lineage.
 * @type {(table: string, content: Content) => HTMLElement}
 */
export const traced = (table, content) =>
  html(
    "button",
    { class: "number", tabindex: -1, title: "Show lineage", onclick: () => showLineage(table) },
    content,
  );

/**
 * @param {string} title
 * @param {object} options
 * @param {string} [options.table] the source, which the CSV and Lineage links lead to
 * @param {{ table?: string, user?: string, pattern?: string } | null} [options.csv] what the CSV
 *   holds, or null for none
 * @param {boolean | (() => SVGSVGElement)} [options.svg] whether to offer the panel's drawings as a
 *   file, or a drawing to offer in their place
 * @param {Content} [options.controls]
 * @param {Content[]} content
 */
export function panel(title, { table, csv = {}, svg = true, controls }, ...content) {
  const section = html("section", { class: "panel", "aria-label": title });
  const fileName = csv?.table ?? table ?? title;

  /** @type {(label: string, onclick: () => void) => HTMLElement} */
  const link = (label, onclick) =>
    html("button", { class: "link", "aria-label": `${label}: ${title}`, onclick }, label);

  function exportSvg() {
    const drawings = typeof svg === "function" ? [svg()] : [...section.querySelectorAll("svg")];
    exportDrawings(
      drawings.filter((each) => !each.classList.contains("counter")),
      fileName,
    );
  }

  const csvAddress = address("csv", { table, choice: currentState().choice, ...csv });
  const bar = html(
    "div",
    { class: "bar" },
    html("h2", {}, title),
    controls,
    svg && link("SVG", exportSvg),
    table &&
      csv &&
      html("a", { class: "link", download: `${fileName}.csv`, href: csvAddress }, "CSV"),
    table && link("Lineage", () => showLineage(table)),
  );
  setContent(section, bar, content);
  return section;
}
