// Drilling down: the people with a pattern, and the triggers at a transition.
/** @import { Aligned, Behavior, Pattern, Transition, VariableChange } from "./answers.js" */
/** @import { Content, State } from "./types.js" */
import { extent } from "./arrays.js";
import { drawing, line, note, scale, text } from "./charts.js";
import { BLUE, chips, GREY } from "./colors.js";
import { hint, html, missing, select, svg } from "./dom.js";
import { arrows, count, percent, probability, short, signed, words } from "./format.js";
import { panel, traced } from "./panel.js";
import { update } from "./state.js";

const MAX_CHIPS = 16;
const NOTABLE_Z = 2;
const EN_SPACE = "\u2002";

/** @type {(user: string, ...details: Content[]) => HTMLElement} */
export const personButton = (user, ...details) =>
  html(
    "button",
    { "data-user": user, onclick: () => update({ tab: "person", user }) },
    user.slice(0, 8),
    details,
  );

/** @type {(label: string, positivity?: number | null, qValue?: number | null) => Content} */
function retest(label, positivity, qValue) {
  if (typeof qValue !== "number") return null;
  const result = traced("patterns", `${signed(positivity)}, q ${probability(qValue)}`);
  return [`${label}: positivity `, result, ". "];
}

/** @param {Pattern} pattern */
function patternChecks(pattern) {
  if (pattern.order_matters === undefined) {
    return hint(
      "Run the study with these settings to test this pattern's order and its first half.",
    );
  }
  const order = pattern.order_matters
    ? "The order of its stages matters."
    : "There is no evidence that the order of its stages matters.";
  return html(
    "p",
    {},
    retest("First half alone", pattern.first_half_positivity, pattern.first_half_q_value),
    retest(
      "Without users already in crisis",
      pattern.new_crisis_positivity,
      pattern.new_crisis_q_value,
    ),
    pattern.order_matters !== null && order,
  );
}

/** @type {(behavior: Behavior, state: State, aligned: Aligned | null) => HTMLElement} */
function peoplePanel(behavior, state, aligned) {
  const pattern = behavior.patterns.find((row) => row.pattern === state.pattern);
  if (!pattern || !aligned) {
    return panel(
      "People",
      { svg: false },
      hint("Choose a pattern to see who has it, then a person for their windows and variables."),
    );
  }
  const people = aligned.people.map(({ user_id, group, sequence }) =>
    personButton(user_id, ` ${group} `, chips(behavior.stages, sequence).slice(0, MAX_CHIPS)),
  );
  return panel(
    `People with ${arrows(pattern.pattern)}`,
    { table: "stages", svg: false },
    patternChecks(pattern),
    hint(`${count(people.length)} of ${count(aligned.count)}, in all groups, by pseudonym.`),
    html("div", { class: "people scroll" }, people),
  );
}

/** @param {VariableChange[]} changes */
function changesPlot(changes) {
  if (!changes.length) return missing("Triggers need users who pass to another stage here.");
  const height = 34 + 16 * changes.length;
  const bottom = height - 28;
  const ends = changes.flatMap(({ change, low, high }) => [low ?? change, high ?? change]);
  const x = scale(extent([0, ...ends]), [140, 600]);
  const rows = changes.map(({ variable, change, low, high, users }, index) =>
    svg(
      "g",
      { transform: `translate(0 ${10 + 16 * index})`, "data-variable": variable },
      text(130, 4, words(variable), { "text-anchor": "end" }),
      low !== null && high !== null && line(x(low), 0, x(high), 0, BLUE, { "stroke-width": 2 }),
      svg("circle", { cx: x(change), r: 3.5, fill: BLUE }),
      note(678, 4, `${signed(change)}, n ${users}`, "end"),
    ),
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
    rows,
  );
}

/** @type {(label: string, terms: Transition["trigger_terms"]) => Content} */
function termList(label, terms) {
  const entries = terms.map(({ term, users_before, users_after }) =>
    traced("trigger_terms", `${term} (${users_before} → ${users_after})${EN_SPACE}`),
  );
  return entries.length > 0 && html("p", {}, label, entries);
}

/** @type {(behavior: Behavior, current: string) => HTMLElement} */
function transitionMenu(behavior, current) {
  const stages = behavior.stages.map(({ stage }) => stage);
  const moves = stages.flatMap((from) =>
    stages.filter((to) => to !== from).map((to) => `${from}-${to}`),
  );
  // A flow can lead from a stage to itself, so the current one may be none of these.
  const offered = [...moves.sort(), current].filter(Boolean);
  const options = {
    "": "none",
    ...Object.fromEntries(offered.map((move) => [move, arrows(move)])),
  };
  return select("Transition", options, current, (transition) => update({ transition }));
}

/** @type {(behavior: Behavior, name: string, transition: Transition | null) => HTMLElement} */
function triggersPanel(behavior, name, transition) {
  const controls = transitionMenu(behavior, name);
  if (!transition) {
    return panel(
      "Triggers",
      { svg: false, controls },
      hint("Click a flow in the overview, or choose a transition."),
    );
  }
  const rates = transition.stage_transitions.map(({ group, rate, users }) =>
    traced("stage_transitions", `${group} ${percent(rate)} (n ${users})${EN_SPACE}`),
  );
  const terms = transition.trigger_terms;
  const aboutWords = behavior.is_released
    ? "Words need posts, and 20 people who used them here. Brackets: users before and after."
    : "Words need the posts: run the study with these settings.";
  return panel(
    `Triggers at ${arrows(name)}`,
    { table: "trigger_variables", controls },
    html("p", {}, "Share of departures: ", rates.length ? rates : "nobody makes this transition."),
    changesPlot(transition.trigger_variables),
    termList(
      "Words whose share rises: ",
      terms.filter(({ z }) => z >= NOTABLE_Z),
    ),
    termList(
      "Words whose share falls: ",
      terms.filter(({ z }) => z <= -NOTABLE_Z),
    ),
    hint(aboutWords, " These changes describe the transition, and show no cause."),
  );
}

/**
 * @param {Behavior} behavior
 * @param {State} state
 * @param {Aligned | null} aligned
 * @param {Transition | null} transition
 */
export const detailView = (behavior, state, aligned, transition) =>
  html(
    "div",
    { class: "layout" },
    html("div", { class: "half" }, peoplePanel(behavior, state, aligned)),
    html("div", { class: "half" }, triggersPanel(behavior, state.transition ?? "", transition)),
  );
