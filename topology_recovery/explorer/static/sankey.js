// A Sankey diagram whose columns, and the order within them, are given.
import { drawing, line, note, rect, sum, text } from "./charts.js";
import { GREY } from "./colors.js";
import { hovering, pressable, s } from "./dom.js";

const WIDTH = 600,
  HEIGHT = 322,
  NODE = 12,
  SLOT = 12,
  TOP = 6,
  BOTTOM = HEIGHT - 20;

/** Sets each node's `y` and `height`. With `split`, nodes stack up and down from a middle line. */
function arrange(columns, split) {
  const halves = split ? [(node) => !node.negative, (node) => node.negative] : [() => true];
  const stacks = halves.map((inHalf) => columns.map((column) => column.nodes.filter(inHalf)));
  const tall = (nodes, unit) => sum(nodes.map((node) => Math.max(node.users * unit, SLOT - 2) + 2));
  const needs = (unit) => stacks.map((half) => Math.max(...half.map((nodes) => tall(nodes, unit))));
  let unit =
    (BOTTOM - TOP) /
    Math.max(...columns.map((column) => sum(column.nodes.map((node) => node.users))));
  for (let tries = 0; tries < 200 && sum(needs(unit)) > BOTTOM - TOP; tries++) unit *= 0.98;
  const middle = TOP + needs(unit)[0];
  stacks.forEach((half, lower) =>
    half.forEach((nodes) => {
      let y = lower ? middle + 2 : split ? middle - tall(nodes, unit) : TOP;
      for (const node of nodes) {
        const height = node.users * unit,
          slot = tall([node], unit);
        Object.assign(node, { height, y: y + (slot - 2 - height) / 2, sent: 0, received: 0 });
        y += slot;
      }
    }),
  );
  return { unit, middle };
}

/**
 * columns: [{ title, nodes: [{ id, label, users, fill, tip, negative, press }] }]
 * links: [{ source, target, users, strong, tip, press }], between nodes
 */
export function sankey(label, columns, links, split = false) {
  const { unit, middle } = arrange(columns, split),
    left = split ? 62 : 28;
  const gap = (WIDTH - left - (split ? 62 : 34)) / Math.max(columns.length - 1, 1);
  columns.forEach((column, index) => column.nodes.forEach((node) => (node.x = left + index * gap)));
  const bands = new Map();
  for (const link of links.toSorted((a, b) => a.source.y - b.source.y || a.target.y - b.target.y)) {
    const { source, target } = link,
      size = link.users * unit;
    const [x1, x2] = [source.x + NODE, target.x],
      bend = (x1 + x2) / 2;
    const [y1, y2] = [
      source.y + (source.sent += size) - size / 2,
      target.y + (target.received += size) - size / 2,
    ];
    bands.set(
      link,
      s("path", {
        d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`,
        fill: "none",
        "stroke-width": size,
        stroke: link.strong ? source.fill : GREY,
        "stroke-opacity": link.strong ? 0.6 : 0.13,
        class: link.strong ? "flow strong" : "flow",
        "data-flow": `${source.id} ${target.id}`,
        "data-users": link.users,
        tip: link.tip,
        ...(link.press && pressable(`flow ${source.id} ${target.id}`, link.tip, link.press)),
        tabindex: link.press && link.strong && 0,
      }),
    );
  }
  const focus = (node) => () =>
    bands.forEach((band, link) =>
      band.classList.toggle(
        "dimmed",
        Boolean(node) && link.source !== node && link.target !== node,
      ),
    );
  const nodes = columns
    .flatMap((column) => column.nodes)
    .map((node) =>
      s(
        "g",
        {
          "data-node": node.id,
          "data-users": node.users,
          tabindex: 0,
          "aria-label": `${node.label}: ${node.users} users`,
          tip: node.tip,
          ...hovering(focus(node), focus(null)),
          ...(node.press && pressable(`node ${node.id}`, node.label, node.press)),
        },
        rect(node.x, node.y - 2, NODE, node.height + 4, "transparent"),
        rect(node.x, node.y, NODE, Math.max(node.height, 1), node.fill, {
          stroke: "#1c2128",
          "stroke-width": 0.5,
          class: "node",
        }),
        text(node.x + NODE + 2, node.y + node.height / 2 + 3.5, node.label, {
          "font-size": 10,
          "font-weight": 700,
          stroke: "#fff",
          "stroke-width": 2.5,
          "paint-order": "stroke",
        }),
      ),
    );
  const sides = split && [
    line(0, middle, WIDTH, middle, GREY, { "stroke-dasharray": "3 3" }),
    note(0, Math.max(middle - 4, 9), "↑ positive"),
    note(0, Math.max(middle, 13) + 11, "↓ negative"),
  ];
  const titles = columns.map((column, index) =>
    note(left + index * gap + NODE / 2, HEIGHT - 3, column.title, "middle"),
  );
  return drawing(
    WIDTH,
    HEIGHT,
    label,
    sides,
    [...bands.keys()].toSorted((a, b) => a.strong - b.strong).map((l) => bands.get(l)),
    nodes,
    titles,
  );
}
