// Drilling down: the people with a pattern, and the triggers at a transition.
import { drawing, extent, line, note, scale, text } from "./charts.js";
import { BLUE, GREY, chips } from "./colors.js";
import { h, hint, missing, s, select } from "./dom.js";
import { arrows, count, percent, probability, short, signed, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { update } from "./state.js";

export const personButton = (user, ...more) =>
  h(
    "button",
    { "data-user": user, onclick: () => update({ tab: "person", user }) },
    user.slice(0, 8),
    more,
  );

function checks(row) {
  if (!("order_matters" in row))
    return hint(
      "Run the study with these settings to test this pattern's order and its first half.",
    );
  const retest = (label, prefix) =>
    row[`${prefix}_q_value`] !== null && [
      `${label}: positivity `,
      traced(
        "patterns",
        `${signed(row[`${prefix}_positivity`])}, q ${probability(row[`${prefix}_q_value`])}`,
      ),
      ". ",
    ];
  return h(
    "p",
    {},
    retest("First half alone", "first_half"),
    retest("Without users already in crisis", "new_crisis"),
    row.order_matters !== null &&
      (row.order_matters
        ? "The order of its stages matters."
        : "There is no evidence that the order of its stages matters."),
  );
}

function people(data, pattern, aligned) {
  if (!aligned)
    return panel(
      "People",
      { svg: false },
      hint("Choose a pattern to see who has it, then a person for their windows and variables."),
    );
  return panel(
    `People with ${arrows(pattern)}`,
    { table: "stages", svg: false },
    checks(data.patterns.find((row) => row.pattern === pattern)),
    hint(
      `${count(aligned.people.length)} of ${count(aligned.count)}, in all groups, by pseudonym.`,
    ),
    h(
      "div",
      { class: "people scroll" },
      aligned.people.map((person) =>
        personButton(
          person.user_id,
          ` ${person.group} `,
          chips(data.stages, person.sequence.split("-").slice(0, 16).join("-")),
        ),
      ),
    ),
  );
}

function changes(rows) {
  const height = 34 + 16 * rows.length,
    bottom = height - 28;
  const x = scale(
    extent([0, ...rows.flatMap((row) => [row.low ?? row.change, row.high ?? row.change])]),
    [140, 600],
  );
  return drawing(
    680,
    height,
    "Change in each variable",
    line(x(0), 0, x(0), bottom, GREY),
    x.ticks.map((tick) => note(x(tick), bottom + 11, short(tick), "middle")),
    note(
      370,
      height - 3,
      "change across the break, in standard deviations, with its 95% interval",
      "middle",
    ),
    rows.map((row, index) =>
      s(
        "g",
        { transform: `translate(0 ${10 + 16 * index})`, "data-variable": row.variable },
        text(130, 4, words(row.variable), { "text-anchor": "end" }),
        row.low !== null && line(x(row.low), 0, x(row.high), 0, BLUE, { "stroke-width": 2 }),
        s("circle", { cx: x(row.change), r: 3.5, fill: BLUE }),
        note(678, 4, `${signed(row.change)}, n ${row.users}`, "end"),
      ),
    ),
  );
}

function triggers(data, transition, found) {
  const moves = data.stages
    .flatMap((a) => data.stages.filter((b) => b !== a).map((b) => `${a.stage}-${b.stage}`))
    .sort();
  const options = {
    "": "none",
    ...Object.fromEntries(
      [...moves, transition].filter(Boolean).map((move) => [move, arrows(move)]),
    ),
  };
  const controls = select("Transition", options, transition ?? "", (next) =>
    update({ transition: next }),
  );
  if (!found)
    return panel(
      "Triggers",
      { svg: false, controls },
      hint("Click a flow in the overview, or choose a transition."),
    );
  const terms = (sign) =>
    found.trigger_terms
      .filter((row) => row.z * sign >= 2)
      .map((row) =>
        traced("trigger_terms", `${row.term} (${row.users_before} → ${row.users_after})\u2002`),
      );
  const rates = found.stage_transitions.map((row) =>
    traced("stage_transitions", `${row.group} ${percent(row.rate)} (n ${row.users})\u2002`),
  );
  return panel(
    `Triggers at ${arrows(transition)}`,
    { table: "trigger_variables", controls },
    h("p", {}, "Share of departures: ", rates.length ? rates : "nobody makes this transition."),
    found.trigger_variables.length
      ? changes(found.trigger_variables)
      : missing("Triggers need users who pass to another stage here."),
    [
      ["Words whose share rises: ", terms(1)],
      ["Words whose share falls: ", terms(-1)],
    ].map(([label, own]) => own.length > 0 && h("p", {}, label, own)),
    hint(
      data.is_released
        ? "Words need posts, and 20 people who used them here. Brackets: users before and after."
        : "Words need the posts: run the study with these settings.",
      " These changes describe the transition, and show no cause.",
    ),
  );
}

export const detailView = (data, state, aligned, transition) =>
  h(
    "div",
    { class: "layout" },
    h("div", { class: "half" }, people(data, state.pattern, aligned)),
    h("div", { class: "half" }, triggers(data, state.transition, transition)),
  );
