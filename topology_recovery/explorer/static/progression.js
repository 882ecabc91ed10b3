// The Behavior Progression View: a Sankey per group, or one aligned on a pattern.
import { sum } from "./charts.js";
import { ramp, stageColor } from "./colors.js";
import { h, hint, select } from "./dom.js";
import { arrows, count, impactWords, signed } from "./format.js";
import { smallGlyph } from "./glyph.js";
import { panel } from "./panel.js";
import { sankey } from "./sankey.js";
import { update } from "./state.js";

const SEGMENTS = 10,
  STRESSED = 10,
  REACH = 3,
  NAMED_PER_SIDE = 4;
const users = (rows) => sum(rows.map((row) => row.users));

function nodeTip(data, pattern, size) {
  const found = data.patterns.find((row) => row.pattern === pattern);
  return () =>
    h(
      "div",
      {},
      h("b", {}, `${arrows(pattern)}: ${count(size)} users here`),
      found &&
        hint(
          `Positivity ${signed(found.positivity)}; impact ${signed(found.impact)}, ${impactWords(found)}`,
        ),
      h(
        "div",
        { class: "glyphs" },
        [...new Set(pattern.split("-"))].map((stage) => smallGlyph(data, stage)),
      ),
    );
}

function groupSankey(data, group) {
  const flows = data.flows.filter((flow) => flow.group === group && flow.position < SEGMENTS);
  const columns = [...Map.groupBy(flows, (flow) => flow.position)].map(([position, own]) => ({
    title: `segment ${position + 1}`,
    nodes: data.stages
      .map(({ stage }) => {
        const size = users(own.filter((flow) => flow.source === stage));
        const fill = stageColor(data.stages, stage).fill;
        return {
          id: `${position}:${stage}`,
          label: stage,
          users: size,
          fill,
          tip: nodeTip(data, String(stage), size),
        };
      })
      .filter((node) => node.users),
  }));
  const node = (position, stage) => columns[position].nodes.find((each) => each.label === stage);
  const links = flows
    .filter((flow) => flow.target && flow.position < SEGMENTS - 1)
    .sort((a, b) => b.users - a.users);
  return sankey(
    `Stages of the ${group} group`,
    columns,
    links.map((flow, rank) => ({
      source: node(flow.position, flow.source),
      target: node(flow.position + 1, flow.target),
      users: flow.users,
      strong: rank < STRESSED,
      tip: `Stage ${flow.source} → ${flow.target}: ${count(flow.users)} users`,
      press: () => update({ transition: `${flow.source}-${flow.target}` }),
    })),
  );
}

function patternSankey(data, pattern, allFlows, group) {
  const flows = allFlows.filter(
    (f) => f.position >= -REACH && f.position < REACH && (!group || f.group === group),
  );
  const positivity = Object.fromEntries(data.patterns.map((row) => [row.pattern, row.positivity]));
  const strongest = Math.max(...Object.values(positivity).map(Math.abs), 0.01),
    nodes = new Map(),
    columns = [];
  const centre = data.patterns.find((row) => row.pattern === pattern);
  for (let position = -REACH; position <= REACH; position++) {
    // Everyone before the pattern goes on toward it, and everyone after it came from it.
    const [rows, end] = position < 0 ? [position, "source"] : [position - 1, "target"];
    const sizes =
      position === 0
        ? [
            [
              pattern,
              sum(
                (group ? [group] : ["recovery", "deterioration"]).map(
                  (name) => centre[`${name}_users`],
                ),
              ),
            ],
          ]
        : [
            ...Map.groupBy(
              flows.filter((f) => f.position === rows),
              (f) => f[end],
            ),
          ].map(([name, own]) => [name, users(own)]);
    const column = [];
    for (const negative of [false, true]) {
      const side = sizes
        .filter(([name]) => positivity[name] < 0 === negative)
        .sort((a, b) => b[1] - a[1]);
      const rest = side.length > NAMED_PER_SIDE + 1 ? side.splice(NAMED_PER_SIDE) : [];
      const named = side
        .sort((a, b) => positivity[b[0]] - positivity[a[0]])
        .map(([name, size]) => {
          const fill = ramp(
            0.5 -
              (Math.sign(positivity[name]) * Math.sqrt(Math.abs(positivity[name]) / strongest)) / 2,
          ).fill;
          const press = () => update({ pattern: name, transition: null });
          nodes.set(`${position}:${name}`, {
            id: `${position}:${name}`,
            label: name,
            users: size,
            negative,
            fill,
            tip: nodeTip(data, name, size),
            press,
          });
          return nodes.get(`${position}:${name}`);
        });
      const size = sum(rest.map(([, n]) => n));
      const other = {
        id: `${position}:other${negative ? "-" : "+"}`,
        label: "other",
        users: size,
        negative,
        fill: "#c4c9d1",
        tip: `${count(size)} users: ${rest.map(([name]) => name).join(", ")}`,
      };
      for (const [name] of rest) nodes.set(`${position}:${name}`, other);
      column.push(...(!size ? named : negative ? [other, ...named] : [...named, other]));
    }
    const title =
      position === 0 ? "the pattern" : `${Math.abs(position)} ${position < 0 ? "before" : "after"}`;
    if (column.length) columns.push({ title, nodes: column });
  }
  const ends = (f) => [
    nodes.get(`${f.position}:${f.source}`),
    nodes.get(`${f.position + 1}:${f.target}`),
  ];
  const links = [
    ...Map.groupBy(flows, (f) =>
      ends(f)
        .map((node) => node.id)
        .join(),
    ).values(),
  ].map((own) => {
    const [source, target] = ends(own[0]);
    return {
      source,
      target,
      users: users(own),
      strong: true,
      tip: `${source.label} then ${target.label}: ${count(users(own))} users`,
    };
  });
  return sankey(`Before and after ${arrows(pattern)}`, columns, links, true);
}

export function progressionView(data, state, aligned) {
  const title = "Behavior Progression View",
    sized = (name) => [name, `${name} (${count(data.groups[name])})`];
  if (!aligned) {
    const names = ["recovery", "deterioration", "steady"].filter((name) => data.groups[name]);
    const group = names.includes(state.group) ? state.group : names[0];
    const controls = select("Group", Object.fromEntries(names.map(sized)), group, (name) =>
      update({ group: name }),
    );
    return panel(
      title,
      { table: "stages", csv: { table: "group_flows" }, controls },
      groupSankey(data, group),
      hint(
        `Stages in each user's first ${SEGMENTS} segments; heights are users. The ten largest flows are coloured. Click one for its triggers.`,
      ),
    );
  }
  const compared = ["recovery", "deterioration"],
    group = compared.includes(state.within) ? state.within : "";
  const controls = [
    select(
      "Group",
      { "": "both", recovery: "recovery", deterioration: "deterioration" },
      group,
      (within) => update({ within }),
    ),
    h("button", { onclick: () => update({ pattern: null }) }, "Overview"),
  ];
  return panel(
    title,
    { table: "pattern_flows", csv: { pattern: state.pattern }, controls },
    patternSankey(data, state.pattern, aligned.flows, group),
    hint(
      `Frequent patterns before and after each user's first ${arrows(state.pattern)}. Hover for their stages.`,
    ),
  );
}
