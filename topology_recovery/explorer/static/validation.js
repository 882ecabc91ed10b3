// The validation and ablation results, as the report gives them.
import { h, hint, table } from "./dom.js";
import { download, panel, traced } from "./panel.js";

function block(
  source,
  { caption, svg, csv, text, style, header, rows, note, text_columns: textColumns },
) {
  if (text) return h("p", { class: style }, text);
  const [label, content, type] = svg ? ["SVG", svg, "image/svg+xml"] : ["CSV", csv, "text/csv"];
  const save = h(
    "button",
    { class: "link", onclick: () => download(`${source}.${label.toLowerCase()}`, content, type) },
    label,
  );
  return h(
    "figure",
    {},
    h("figcaption", { class: "bar" }, h("b", {}, caption), save),
    svg
      ? h("img", { alt: caption, src: `data:image/svg+xml,${encodeURIComponent(svg)}` })
      : table(
          header,
          rows.map((row) => row.map((cell, i) => (i < textColumns ? cell : traced(source, cell)))),
          textColumns,
        ),
    note && hint(note),
  );
}

export const validationView = ({ sections }) =>
  h(
    "div",
    { class: "reading" },
    sections.map((section) =>
      panel(
        section.title,
        { table: section.table, csv: null, svg: false },
        section.blocks.map((each) => block(section.table, each)),
      ),
    ),
  );
