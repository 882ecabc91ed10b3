// Hovering a level or type lights it, and those that go with it, in every view.
import { hovering } from "./dom.js";

function light(values, links) {
  for (const mark of document.querySelectorAll("main [data-value]")) {
    mark.classList.toggle("lit", values.includes(mark.dataset.value));
  }
  for (const link of document.querySelectorAll("main [data-link]")) {
    link.classList.toggle("dimmed", values.length > 0 && !links.includes(link.dataset.link));
  }
}

export const lighting = (values, links = []) =>
  hovering(
    () => light(values, links),
    () => light([], []),
  );
