// Hovering a level or type lights it, and those that go with it, in every view.
import { hovering } from "./dom.js";

/** @type {(values: string[], links: string[]) => void} */
function light(values, links) {
  for (const mark of document.querySelectorAll("main [data-value]")) {
    mark.classList.toggle("lit", values.includes(mark.getAttribute("data-value") ?? ""));
  }
  for (const link of document.querySelectorAll("main [data-link]")) {
    const isRelated = links.includes(link.getAttribute("data-link") ?? "");
    link.classList.toggle("dimmed", values.length > 0 && !isRelated);
  }
}

/**
 * Attributes for a mark that lights these levels and types, and dims all links but these.
 * @param {string[]} values
 * @param {string[]} links
 */
export const lighting = (values, links = []) =>
  hovering(
    () => light(values, links),
    () => light([], []),
  );
