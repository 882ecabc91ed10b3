// The Behavior Progression View: a Sankey per group, or one aligned on a pattern.
/** @import { Aligned, Behavior, ComparedGroup, Pattern, PatternFlow } from "./answers.js" */
/** @import { SankeyNode } from "./sankey.js" */
/** @import { State, Tip } from "./types.js" */
import { required, sum } from "./arrays.js";
import { ramp, stageColor } from "./colors.js";
import { hint, html, missing, select } from "./dom.js";
import { arrows, count, impactWords, signed } from "./format.js";
import { smallGlyph } from "./glyph.js";
import { panel } from "./panel.js";
import { sankey } from "./sankey.js";
import { update } from "./state.js";

/**
 * The users at one position who have a pattern there.
 * @typedef {{ name: string, users: number, positivity: number }} Holders
 */

/**
 * A node, with the patterns that it stands for.
 * @typedef {SankeyNode & { patterns: string[] }} PatternNode
 */

const TITLE = "Behavior Progression View";
const SEGMENTS = 10;
const STRONG_FLOWS = 10;
const STEPS_EACH_WAY = 3;
const NAMED_PER_SIDE = 4;
/** @type {ComparedGroup[]} */
const COMPARED_GROUPS = ["recovery", "deterioration"];

/** @param {{ users: number }[]} rows */
const totalUsers = (rows) => sum(rows.map((row) => row.users));

/** @type {(behavior: Behavior, name: string) => Pattern | undefined} */
const findPattern = (behavior, name) => behavior.patterns.find((row) => row.pattern === name);

/** @type {(behavior: Behavior, name: string, users: number) => Tip} */
function nodeTip(behavior, name, users) {
  return () => {
    const pattern = findPattern(behavior, name);
    const glyphs = [...new Set(name.split("-"))].map((stage) =>
      smallGlyph(behavior, Number(stage)),
    );
    return html(
      "div",
      {},
      html("b", {}, `${arrows(name)}: ${count(users)} users here`),
      pattern &&
        hint(
          `Positivity ${signed(pattern.positivity)}; impact ${signed(pattern.impact)}, ${impactWords(pattern)}`,
        ),
      html("div", { class: "glyphs" }, glyphs),
    );
  };
}

/** @type {(behavior: Behavior, group: string) => SVGElement} */
function groupSankey(behavior, group) {
  const flows = behavior.flows.filter((flow) => flow.group === group && flow.position < SEGMENTS);
  const columns = [...Map.groupBy(flows, (flow) => flow.position)].map(([position, departures]) => {
    const nodes = behavior.stages.map(({ stage }) => {
      const label = String(stage);
      const users = totalUsers(departures.filter((flow) => flow.source === stage));
      const { fill } = stageColor(behavior.stages, stage);
      return {
        id: `${position}:${stage}`,
        label,
        users,
        fill,
        tip: nodeTip(behavior, label, users),
      };
    });
    return { title: `segment ${position + 1}`, nodes: nodes.filter((node) => node.users > 0) };
  });
  /** @type {(position: number, stage: number | null) => SankeyNode} */
  const nodeAt = (position, stage) =>
    required(columns[position].nodes.find((node) => node.label === String(stage)));
  const links = flows
    .filter((flow) => flow.target !== null && flow.position < SEGMENTS - 1)
    .sort((a, b) => b.users - a.users)
    .map(({ position, source, target, users }, rank) => ({
      source: nodeAt(position, source),
      target: nodeAt(position + 1, target),
      users,
      strong: rank < STRONG_FLOWS,
      tip: `Stage ${source} → ${target}: ${count(users)} users`,
      press: () => update({ transition: `${source}-${target}` }),
    }));
  return sankey(`Stages of the ${group} group`, columns, links);
}

/**
 * Everyone before the aligned pattern goes on toward it, and everyone after it came from it.
 * @type {(behavior: Behavior, flows: PatternFlow[], position: number) => Holders[]}
 */
function holdersAt(behavior, flows, position) {
  const isBefore = position < 0;
  const passing = flows.filter((flow) => flow.position === (isBefore ? position : position - 1));
  const byPattern = Map.groupBy(passing, (flow) => (isBefore ? flow.source : flow.target));
  return [...byPattern].map(([name, rows]) => {
    const { positivity } = required(findPattern(behavior, name));
    return { name, users: totalUsers(rows), positivity };
  });
}

/** @type {(behavior: Behavior, position: number, holders: Holders) => PatternNode} */
function namedNode(behavior, position, { name, users, positivity }) {
  const strongest = Math.max(...behavior.patterns.map((row) => Math.abs(row.positivity)), 0.01);
  const strength = Math.sqrt(Math.abs(positivity) / strongest);
  return {
    id: `${position}:${name}`,
    label: name,
    patterns: [name],
    users,
    negative: positivity < 0,
    fill: ramp(0.5 - (Math.sign(positivity) * strength) / 2).fill,
    tip: nodeTip(behavior, name, users),
    press: () => update({ pattern: name, transition: null }),
  };
}

/**
 * The positive or the negative half of a column. The rarest patterns share the node that is
 * nearest to the middle line.
 * @param {Behavior} behavior
 * @param {number} position
 * @param {Holders[]} holders
 * @param {boolean} negative
 * @returns {PatternNode[]}
 */
function halfColumn(behavior, position, holders, negative) {
  const frequent = holders
    .filter(({ positivity }) => (negative ? positivity < 0 : positivity >= 0))
    .sort((a, b) => b.users - a.users);
  const rare = frequent.length > NAMED_PER_SIDE + 1 ? frequent.splice(NAMED_PER_SIDE) : [];
  const named = frequent
    .sort((a, b) => b.positivity - a.positivity)
    .map((each) => namedNode(behavior, position, each));
  if (!rare.length) return named;
  const patterns = rare.map(({ name }) => name);
  const users = totalUsers(rare);
  const other = {
    id: `${position}:other${negative ? "-" : "+"}`,
    label: "other",
    patterns,
    users,
    negative,
    fill: "#c4c9d1",
    tip: `${count(users)} users: ${patterns.join(", ")}`,
  };
  return negative ? [other, ...named] : [...named, other];
}

/** @param {number} position */
function columnTitle(position) {
  if (position === 0) return "the pattern";
  return position < 0 ? `${-position} before` : `${position} after`;
}

/**
 * @param {Behavior} behavior
 * @param {Pattern} pattern
 * @param {Aligned} aligned
 * @param {ComparedGroup[]} groups
 */
function patternSankey(behavior, pattern, aligned, groups) {
  const users = sum(groups.map((group) => pattern[`${group}_users`]));
  if (!users) return missing(`Nobody in this group has ${arrows(pattern.pattern)}.`);
  const centre = { name: pattern.pattern, users, positivity: pattern.positivity };
  const flows = aligned.flows.filter(
    ({ group, position }) =>
      groups.includes(group) && position >= -STEPS_EACH_WAY && position < STEPS_EACH_WAY,
  );

  /** @type {Map<number, PatternNode[]>} */
  const nodesByPosition = new Map();
  for (let position = -STEPS_EACH_WAY; position <= STEPS_EACH_WAY; position++) {
    const holders = position === 0 ? [centre] : holdersAt(behavior, flows, position);
    const nodes = [false, true].flatMap((negative) =>
      halfColumn(behavior, position, holders, negative),
    );
    if (nodes.length) nodesByPosition.set(position, nodes);
  }
  const columns = [...nodesByPosition].map(([position, nodes]) => ({
    title: columnTitle(position),
    nodes,
  }));

  /** @type {(position: number, name: string) => SankeyNode} */
  const nodeAt = (position, name) =>
    required(nodesByPosition.get(position)?.find((node) => node.patterns.includes(name)));
  const moves = flows.map((flow) => ({
    source: nodeAt(flow.position, flow.source),
    target: nodeAt(flow.position + 1, flow.target),
    users: flow.users,
  }));
  const byEnds = Map.groupBy(moves, ({ source, target }) => `${source.id} ${target.id}`);
  const links = [...byEnds.values()].map((parallel) => {
    const { source, target } = parallel[0];
    const total = totalUsers(parallel);
    const tip = `${source.label} then ${target.label}: ${count(total)} users`;
    return { source, target, users: total, strong: true, tip };
  });
  return sankey(`Before and after ${arrows(pattern.pattern)}`, columns, links, true);
}

/** @type {(behavior: Behavior, state: State) => HTMLElement} */
function overviewPanel(behavior, state) {
  const groups = ["recovery", "deterioration", "steady"].filter((name) => behavior.groups[name]);
  const group = groups.find((name) => name === state.group) ?? groups[0];
  const options = Object.fromEntries(
    groups.map((name) => [name, `${name} (${count(behavior.groups[name])})`]),
  );
  const controls = select("Group", options, group, (name) => update({ group: name }));
  return panel(
    TITLE,
    { table: "stages", csv: { table: "group_flows" }, controls },
    groupSankey(behavior, group),
    hint(
      `Stages in each user's first ${SEGMENTS} segments; heights are users. The ten largest flows are coloured. Click one for its triggers.`,
    ),
  );
}

/** @type {(behavior: Behavior, state: State, aligned: Aligned | null) => HTMLElement} */
export function progressionView(behavior, state, aligned) {
  const pattern = findPattern(behavior, state.pattern ?? "");
  if (!pattern || !aligned) return overviewPanel(behavior, state);
  const group = COMPARED_GROUPS.find((name) => name === state.within);
  const options = { "": "both", recovery: "recovery", deterioration: "deterioration" };
  const controls = [
    select("Group", options, group ?? "", (within) => update({ within })),
    html("button", { onclick: () => update({ pattern: null }) }, "Overview"),
  ];
  return panel(
    TITLE,
    { table: "pattern_flows", csv: { pattern: pattern.pattern }, controls },
    patternSankey(behavior, pattern, aligned, group ? [group] : COMPARED_GROUPS),
    hint(
      `Frequent patterns before and after each user's first ${arrows(pattern.pattern)}. Hover for their stages.`,
    ),
  );
}
