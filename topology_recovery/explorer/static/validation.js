// The validation and ablation results, as the report gives them.
/** @import { Block, Validation } from "./answers.js" */
import { hint, html, table } from "./dom.js";
import { download, panel, traced } from "./panel.js";

/** @type {(title: string, format: string, save: () => void) => HTMLElement} */
function caption(title, format, save) {
  const link = html("button", { class: "link", onclick: save }, format);
  return html("figcaption", { class: "bar" }, html("b", {}, title), link);
}

/** @type {(source: string, block: Block) => HTMLElement} */
function drawBlock(source, block) {
  if ("text" in block) return html("p", { class: block.style }, block.text);
  if ("svg" in block) {
    const save = () => download(`${source}.svg`, block.svg, "image/svg+xml");
    const src = `data:image/svg+xml,${encodeURIComponent(block.svg)}`;
    return html(
      "figure",
      {},
      caption(block.caption, "SVG", save),
      html("img", { alt: block.caption, src }),
    );
  }
  const save = () => download(`${source}.csv`, block.csv, "text/csv");
  const rows = block.rows.map((row) =>
    row.map((cell, column) => (column < block.text_columns ? cell : traced(source, cell))),
  );
  return html(
    "figure",
    {},
    caption(block.caption, "CSV", save),
    table(block.header, rows, block.text_columns),
    block.note && hint(block.note),
  );
}

/** @param {Validation} validation */
export function validationView({ sections }) {
  const panels = sections.map((section) => {
    const blocks = section.blocks.map((block) => drawBlock(section.table, block));
    return panel(section.title, { table: section.table, csv: null, svg: false }, blocks);
  });
  return html("div", { class: "reading" }, panels);
}
