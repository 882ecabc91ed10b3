// A Sankey diagram whose columns, and the order within them, are given.
/** @import { Tip } from "./types.js" */
import { required, sum } from "./arrays.js";
import { drawing, line, note, rect, text } from "./charts.js";
import { GREY, INK } from "./colors.js";
import { hovering, pressable, svg } from "./dom.js";

/**
 * @typedef {object} SankeyNode
 * @property {string} id
 * @property {string} label
 * @property {number} users
 * @property {string} fill
 * @property {Tip} tip
 * @property {boolean} [negative] whether it goes below the middle line
 * @property {() => void} [press]
 *
 * @typedef {object} Link
 * @property {SankeyNode} source
 * @property {SankeyNode} target
 * @property {number} users
 * @property {boolean} strong whether it is coloured
 * @property {string} tip
 * @property {() => void} [press]
 *
 * @typedef {{ title: string, nodes: SankeyNode[] }} Column
 *
 * @typedef {object} Place where a node is, and how much of its height links have taken so far
 * @property {number} x
 * @property {number} y
 * @property {number} height
 * @property {number} sent
 * @property {number} received
 */

const WIDTH = 600;
const HEIGHT = 322;
const TOP = 6;
const BOTTOM = HEIGHT - 20;
const NODE_WIDTH = 12;
const NODE_GAP = 2;
const LABEL_HEIGHT = 10;

/** @type {(nodes: SankeyNode[], userHeight: number) => number} */
const stackHeight = (nodes, userHeight) =>
  sum(nodes.map((node) => Math.max(node.users * userHeight, LABEL_HEIGHT) + NODE_GAP));

/** @type {(stacks: SankeyNode[][], userHeight: number) => number} */
const tallestStack = (stacks, userHeight) =>
  Math.max(...stacks.map((nodes) => stackHeight(nodes, userHeight)));

/**
 * With `split`, nodes stack up and down from a middle line.
 * @param {Column[]} columns
 * @param {(column: number) => number} columnX
 * @param {boolean} split
 */
function arrange(columns, columnX, split) {
  const upper = columns.map(({ nodes }) => nodes.filter((node) => !node.negative));
  const lower = columns.map(({ nodes }) => nodes.filter((node) => node.negative));
  const mostUsers = Math.max(...columns.map(({ nodes }) => sum(nodes.map((node) => node.users))));
  // Small nodes need room for their labels, so the others shrink until all fit.
  let userHeight = (BOTTOM - TOP) / mostUsers;
  const overflows = () =>
    tallestStack(upper, userHeight) + tallestStack(lower, userHeight) > BOTTOM - TOP;
  for (let tries = 0; tries < 200 && overflows(); tries++) userHeight *= 0.98;
  const middle = TOP + tallestStack(upper, userHeight);

  /** @type {Map<SankeyNode, Place>} */
  const places = new Map();
  /** @type {(nodes: SankeyNode[], x: number, top: number) => void} */
  function stack(nodes, x, top) {
    let slotTop = top;
    for (const node of nodes) {
      const height = node.users * userHeight;
      const slot = stackHeight([node], userHeight);
      const y = slotTop + (slot - NODE_GAP - height) / 2;
      places.set(node, { x, y, height, sent: 0, received: 0 });
      slotTop += slot;
    }
  }
  for (const column of columns.keys()) {
    const top = split ? middle - stackHeight(upper[column], userHeight) : TOP;
    stack(upper[column], columnX(column), top);
    stack(lower[column], columnX(column), middle + NODE_GAP);
  }
  /** @param {SankeyNode} node */
  const placeOf = (node) => required(places.get(node));
  return { userHeight, middle, placeOf };
}

/**
 * Takes the next free part of each end.
 * @type {(link: Link, from: Place, to: Place, thickness: number) => SVGElement}
 */
function drawBand(link, from, to, thickness) {
  const [x1, y1] = [from.x + NODE_WIDTH, from.y + from.sent + thickness / 2];
  const [x2, y2] = [to.x, to.y + to.received + thickness / 2];
  from.sent += thickness;
  to.received += thickness;
  const bend = (x1 + x2) / 2;
  const ends = `${link.source.id} ${link.target.id}`;
  return svg("path", {
    d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`,
    fill: "none",
    "stroke-width": thickness,
    stroke: link.strong ? link.source.fill : GREY,
    "stroke-opacity": link.strong ? 0.6 : 0.13,
    class: link.strong ? "flow strong" : "flow",
    "data-flow": ends,
    "data-users": link.users,
    tip: link.tip,
    ...(link.press && pressable(`flow ${ends}`, link.tip, link.press)),
    tabindex: link.press && link.strong ? 0 : null,
  });
}

/**
 * @param {SankeyNode} node
 * @param {Place} place
 * @param {(node: SankeyNode | null) => void} stressLinksOf
 */
function drawNode(node, { x, y, height }, stressLinksOf) {
  const attributes = {
    "data-node": node.id,
    "data-users": node.users,
    tabindex: 0,
    "aria-label": `${node.label}: ${node.users} users`,
    tip: node.tip,
    ...hovering(
      () => stressLinksOf(node),
      () => stressLinksOf(null),
    ),
    ...(node.press && pressable(`node ${node.id}`, node.label, node.press)),
  };
  return svg(
    "g",
    attributes,
    rect(x, y - 2, NODE_WIDTH, height + 4, "transparent"),
    rect(x, y, NODE_WIDTH, Math.max(height, 1), node.fill, {
      stroke: INK,
      "stroke-width": 0.5,
      class: "node",
    }),
    text(x + NODE_WIDTH + 2, y + height / 2 + 3.5, node.label, {
      "font-size": 10,
      "font-weight": 700,
      stroke: "#fff",
      "stroke-width": 2.5,
      "paint-order": "stroke",
    }),
  );
}

/** @type {(label: string, columns: Column[], links: Link[], split?: boolean) => SVGElement} */
export function sankey(label, columns, links, split = false) {
  const [left, right] = split ? [62, 62] : [28, 34];
  const gap = (WIDTH - left - right) / Math.max(columns.length - 1, 1);
  /** @param {number} column */
  const columnX = (column) => left + column * gap;
  const { userHeight, middle, placeOf } = arrange(columns, columnX, split);

  // From the top down, so that bands do not cross at a node.
  const bands = links
    .map((link) => ({ link, from: placeOf(link.source), to: placeOf(link.target) }))
    .sort((a, b) => a.from.y - b.from.y || a.to.y - b.to.y)
    .map(({ link, from, to }) => ({
      link,
      mark: drawBand(link, from, to, link.users * userHeight),
    }));
  const strongOnTop = bands.toSorted((a, b) => Number(a.link.strong) - Number(b.link.strong));

  /** @param {SankeyNode | null} node */
  function stressLinksOf(node) {
    for (const { link, mark } of bands) {
      mark.classList.toggle(
        "dimmed",
        node !== null && link.source !== node && link.target !== node,
      );
    }
  }

  const middleLine = split && [
    line(0, middle, WIDTH, middle, GREY, { "stroke-dasharray": "3 3" }),
    note(0, Math.max(middle - 4, 9), "↑ positive"),
    note(0, Math.max(middle, 13) + 11, "↓ negative"),
  ];
  return drawing(
    WIDTH,
    HEIGHT,
    label,
    middleLine,
    strongOnTop.map(({ mark }) => mark),
    columns.map(({ nodes }) => nodes.map((node) => drawNode(node, placeOf(node), stressLinksOf))),
    columns.map(({ title }, column) =>
      note(columnX(column) + NODE_WIDTH / 2, HEIGHT - 3, title, "middle"),
    ),
  );
}
