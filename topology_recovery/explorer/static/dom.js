// Building elements. Strings always become text nodes, so no name, note or post can be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || (value === false && !name.startsWith("aria")))
      continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "tip") withTooltip(element, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const s = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Attributes that make a mark a button for the mouse and the keyboard. */
export function pressable(key, label, action) {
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

/** Attributes that call `enter` and `leave` on hover and on keyboard focus. */
export const hovering = (enter, leave) => ({
  onpointerenter: enter,
  onfocus: enter,
  onpointerleave: leave,
  onblur: leave,
});

export function hideTooltip() {
  const tooltip = document.getElementById("tooltip");
  tooltip.hidden = true;
  tooltip.replaceChildren();
}

function withTooltip(element, content) {
  const show = (event) => {
    const tooltip = document.getElementById("tooltip");
    tooltip.replaceChildren(typeof content === "function" ? content() : content);
    Object.assign(tooltip.style, { left: 0, top: 0 });
    tooltip.hidden = false;
    const mark = element.getBoundingClientRect();
    const [x, y] =
      event.type === "focus" ? [mark.right, mark.bottom] : [event.clientX, event.clientY];
    const { width, height } = tooltip.getBoundingClientRect();
    tooltip.style.left = `${Math.max(4, x + width + 20 > innerWidth ? x - width - 14 : x + 14)}px`;
    tooltip.style.top = `${Math.max(4, y + height + 20 > innerHeight ? y - height - 14 : y + 14)}px`;
  };
  fill(element, hovering(show, hideTooltip), []);
}

export function openDialog(title, ...content) {
  const dialog = document.getElementById("dialog");
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(
    h("div", {}, h("div", { class: "bar" }, h("h2", {}, title), close), content),
  );
  dialog.setAttribute("aria-label", title);
  if (!dialog.open) dialog.showModal();
}

export function clearDialog() {
  const dialog = document.getElementById("dialog");
  dialog.close();
  dialog.replaceChildren();
}

export const hint = (...text) => h("p", { class: "hint" }, text);
export const missing = (reason) => h("p", { class: "missing" }, reason);

export function select(label, options, value, change) {
  const items = Object.entries(options).map(([key, text]) =>
    h("option", { value: key, selected: key === String(value) }, text),
  );
  const attributes = {
    "data-key": label,
    "aria-label": label,
    onchange: (e) => change(e.target.value),
  };
  return h("label", {}, label, h("select", attributes, items));
}

export function buttons(options, value, change) {
  return h(
    "span",
    { class: "buttons" },
    Object.entries(options).map(([key, text]) =>
      h(
        "button",
        { "aria-pressed": key === value, "data-key": `button ${key}`, onclick: () => change(key) },
        text,
      ),
    ),
  );
}

export function table(header, rows, textColumns = 1) {
  const cell = (tag) => (content, index) =>
    h(tag, { class: index < textColumns && "text" }, content);
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, header.map(cell("th")))),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, row.map(cell("td")))),
    ),
  );
}
