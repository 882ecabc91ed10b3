// Building elements. Strings always become text nodes, so no name, note or post can be markup.
/** @import { Attributes, Content, Tip } from "./types.js" */
import { required } from "./arrays.js";

/**
 * An element of index.html.
 * @param {string} id
 */
export const byId = (id) => required(document.getElementById(id));

const tooltip = byId("tooltip");
const dialog = required(document.querySelector("dialog"));

/**
 * False leaves an attribute out, except an ARIA state, which says "false".
 * @param {HTMLElement | SVGElement} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, { style, tip, ...attributes }) {
  if (style) Object.assign(element.style, style);
  if (tip) addTooltip(element, tip);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (value === false && !name.startsWith("aria")) continue;
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else {
      element.setAttribute(name, String(value));
    }
  }
}

/** @type {(element: Element, content: Content) => void} */
function append(element, content) {
  if (Array.isArray(content)) {
    for (const part of content) append(element, part);
  } else if (content || content === 0) {
    element.append(content instanceof Node ? content : String(content));
  }
}

/** @type {(element: Element, ...content: Content[]) => void} */
export function setContent(element, ...content) {
  element.replaceChildren();
  append(element, content);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function html(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  append(element, content);
  return element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  append(element, content);
  return element;
}

/**
 * Attributes that make a mark a button for the mouse and the keyboard.
 * @param {string} key by which the mark gets the focus back after a redraw
 * @param {string} label
 * @param {() => void} action
 */
export function pressable(key, label, action) {
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  };
  return {
    role: "button",
    tabindex: 0,
    "aria-label": label,
    "data-key": key,
    onclick: action,
    onkeydown,
  };
}

/**
 * Attributes that call `enter` and `leave` on hover and on keyboard focus.
 * @type {(enter: (event: Event) => void, leave: () => void) => Attributes}
 */
export const hovering = (enter, leave) => ({
  onpointerenter: enter,
  onfocus: enter,
  onpointerleave: leave,
  onblur: leave,
});

export function hideTooltip() {
  tooltip.hidden = true;
  tooltip.replaceChildren();
}

/**
 * Along one axis: past the pointer if there is room, or else before it.
 * @type {(pointer: number, size: number, windowSize: number) => string}
 */
function tooltipOffset(pointer, size, windowSize) {
  const overflows = pointer + size + 20 > windowSize;
  return `${Math.max(4, overflows ? pointer - size - 14 : pointer + 14)}px`;
}

/** @type {(element: HTMLElement | SVGElement, tip: Tip) => void} */
function addTooltip(element, tip) {
  /** @param {Event} event */
  const show = (event) => {
    tooltip.replaceChildren(typeof tip === "function" ? tip() : tip);
    Object.assign(tooltip.style, { left: 0, top: 0 }); // measured where no edge squeezes it
    tooltip.hidden = false;
    const mark = element.getBoundingClientRect();
    const [x, y] =
      event instanceof PointerEvent ? [event.clientX, event.clientY] : [mark.right, mark.bottom];
    const { width, height } = tooltip.getBoundingClientRect();
    tooltip.style.left = tooltipOffset(x, width, innerWidth);
    tooltip.style.top = tooltipOffset(y, height, innerHeight);
  };
  setAttributes(element, hovering(show, hideTooltip));
}

export const closeDialog = () => dialog.close();

/** @type {(title: string, ...content: Content[]) => void} */
export function openDialog(title, ...content) {
  const close = html("button", { onclick: closeDialog }, "Close");
  const bar = html("div", { class: "bar" }, html("h2", {}, title), close);
  dialog.replaceChildren(html("div", {}, bar, content));
  dialog.setAttribute("aria-label", title);
  if (!dialog.open) dialog.showModal();
}

export function clearDialog() {
  closeDialog();
  dialog.replaceChildren();
}

/** @param {Content[]} content */
export const hint = (...content) => html("p", { class: "hint" }, content);

/** @param {string} reason */
export const missing = (reason) => html("p", { class: "missing" }, reason);

/**
 * @param {string} label
 * @param {Record<string, string | number>} options each value with its text
 * @param {string | number | undefined} current
 * @param {(value: string) => void} change
 */
export function select(label, options, current, change) {
  const items = Object.entries(options).map(([value, text]) =>
    html("option", { value, selected: value === String(current) }, text),
  );
  const menu = html("select", { "data-key": label, "aria-label": label }, items);
  menu.addEventListener("change", () => change(menu.value));
  return html("label", {}, label, menu);
}

/**
 * @param {Record<string, string>} options each value with its text
 * @param {string | undefined} current
 * @param {(value: string) => void} change
 */
export function buttons(options, current, change) {
  const items = Object.entries(options).map(([value, text]) =>
    html(
      "button",
      {
        "aria-pressed": value === current,
        "data-key": `button ${value}`,
        onclick: () => change(value),
      },
      text,
    ),
  );
  return html("span", { class: "buttons" }, items);
}

/**
 * @param {string[]} header
 * @param {Content[][]} rows
 * @param textColumns how many columns, from the left, are not numbers
 */
export function table(header, rows, textColumns = 1) {
  /** @type {(tag: "th" | "td", cells: Content[]) => HTMLElement} */
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell, column) => html(tag, { class: column < textColumns && "text" }, cell)),
    );
  const head = html("thead", {}, row("th", header));
  const body = html(
    "tbody",
    {},
    rows.map((cells) => row("td", cells)),
  );
  return html("table", {}, head, body);
}
